# The enhancer as a SpectralMaskEnhancement. The recipe trains this network, and copies this file
# into its model folders as hyperparams.yaml.
sample_rate: 16000
hidden: 160

compute_stft: !new:speechbrain.processing.features.STFT
  {sample_rate: !ref <sample_rate>, win_length: 32, hop_length: 16, n_fft: 512}
compute_istft: !new:speechbrain.processing.features.ISTFT
  {sample_rate: !ref <sample_rate>, win_length: 32, hop_length: 16}
spectral_magnitude: !name:speechbrain.processing.features.spectral_magnitude
  power: 0.5
resynth: !name:speechbrain.processing.signal_processing.resynthesize
  stft: !ref <compute_stft>
  istft: !ref <compute_istft>
  normalize_wavs: False

network: !new:speechbrain.nnet.containers.LengthsCapableSequential
  normalize: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence
  project: !new:torch.nn.Linear [257, !ref <hidden>]
  relu: !new:torch.nn.ReLU
  lstm: !new:torch.nn.LSTM
    {input_size: !ref <hidden>, hidden_size: !ref <hidden> // 2, num_layers: 2, bidirectional: True, batch_first: True}
  out: !new:torch.nn.Linear [!ref <hidden>, 257]
  mask: !new:torch.nn.Sigmoid

modules:
  enhance_model: !ref <network>

pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    network: !ref <network>
