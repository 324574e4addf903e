# A small enhancer, trained with and without our losses, and judged by real recognisers.
seed: 1
data_folder: !PLACEHOLDER
output_folder: results/enhancement

# A second recogniser, which the losses are not for. null leaves it out.
other_recogniser: null

quick: False
quick_overrides:
  {number_of_epochs: 2, steps_an_epoch: 2, utterances: 12, valid_utterances: 4, test_utterances: 4, other_utterances: 2}

# Each system starts from the same weights and sees the same batches. These weigh its three losses.
systems:
  spectral: {spectral: 1.0, cepstral: 0.0, estimate: 0.0}
  cepstral: {spectral: 1.0, cepstral: 0.0005, estimate: 0.0}
  estimate: {spectral: 0.0, cepstral: 0.0, estimate: 1.0}

train_sets: [librispeech_test_clean, librispeech_test_other, cmu_arctic, an4]
utterances: null # To train on. null takes them all.
valid_speakers: 8
valid_noises: [restaurant, rain, exercise_bike] # From the fitting side, and not trained on.
valid_utterances: 60
test_utterances: 240
other_utterances: 60
judged_on: test # Use 'fit' while you tune: it decodes the validation speakers and noises.
train_snrs: [0, 25]
snrs: [5, 10, 15]

number_of_epochs: 4
steps_an_epoch: 400
batch_size: 12
crop_seconds: 2.0
lr: 0.002

inference: !include:enhancement_inference.yaml
modules:
  network: !ref <inference[network]>

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>

# The recogniser and the task that the estimate is for.
recogniser: pocketsphinx/en-us
lm: !ref <data_folder>/lm/an4.lm

cepstral_loss: !new:speechbrain_asrperf.CepstralDistanceLoss
  max_delay_s: 0 # A mask adds no delay.
  lifter: 22 # Without it, loudness outweighs the shape of the spectrum.
  floor_db: -30
  weights: [1, 0.2, 1, 0.2]

estimate_loss: !name:speechbrain_asrperf.EstimatedAccuracyLoss
  model: !ref <recogniser>
  lm: !ref <lm>

accuracy_stats: !name:speechbrain_asrperf.EstimatedAccuracyStats
  model: !ref <recogniser>
  lm: !ref <lm>

train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
  save_file: !ref <output_folder>/train_log.txt
