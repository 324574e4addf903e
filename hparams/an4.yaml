# A small CTC recogniser of letters for AN4, with its SAWER followed by epoch.
seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]
data_folder: !PLACEHOLDER
output_folder: results/an4

quick: False
quick_overrides: {number_of_epochs: 2, utterances: 24}

utterances: null # Of each set. null takes them all.
valid_speakers: 6
number_of_epochs: 50
batch_size: 8
lr: 0.003

inference: !include:an4_inference.yaml
modules:
  features: !ref <inference[features]>
  network: !ref <inference[network]>

# Each batch is stretched in time and in frequency by up to these shares, and then masked.
time_stretch: 0.15
frequency_stretch: 0.08
augment: !new:torch.nn.Sequential
  - !new:speechbrain.augment.freq_domain.SpectrogramDrop
    {drop_length_low: 2, drop_length_high: 7, drop_count_low: 1, drop_count_high: 2, dim: 2}
  - !new:speechbrain.augment.freq_domain.SpectrogramDrop
    {drop_length_low: 2, drop_length_high: 8, drop_count_low: 1, drop_count_high: 2, dim: 1}

opt_class: !name:torch.optim.AdamW
  lr: !ref <lr>
  weight_decay: 0.05

sawer_stats: !name:speechbrain_asrperf.AcousticPerplexityStats
  tokenizer: !ref <inference[tokenizer]>
  blank_index: !ref <inference[blank_index]>
  acoustic_scale: 0.4 # A small model is less sharp than the default assumes.

error_stats: !name:speechbrain.utils.metric_stats.ErrorRateStats

epoch_counter: !new:speechbrain.utils.epoch_loop.EpochCounter
  limit: !ref <number_of_epochs>

checkpointer: !new:speechbrain.utils.checkpoints.Checkpointer
  checkpoints_dir: !ref <output_folder>/save
  recoverables:
    network: !ref <inference[network]>
    counter: !ref <epoch_counter>

train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
  save_file: !ref <output_folder>/train_log.txt
