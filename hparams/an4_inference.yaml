# The AN4 recogniser as an EncoderASR. The recipe trains this encoder, and copies this file into
# its model folder as hyperparams.yaml.
sample_rate: 16000
blank_index: 0
outputs: 28 # The blank, a space and 26 letters.
channels: 192
hidden: 128
dropout: 0.15

features: !new:speechbrain.nnet.containers.LengthsCapableSequential
  fbank: !new:speechbrain.lobes.features.Fbank
    n_mels: 40
  normalize: !new:speechbrain.processing.features.InputNormalization
    norm_type: sentence

network: !new:speechbrain.nnet.containers.LengthsCapableSequential
  conv1: !new:speechbrain.nnet.CNN.Conv1d
    {in_channels: 40, out_channels: !ref <channels>, kernel_size: 9, stride: 3}
  norm1: !new:speechbrain.nnet.normalization.BatchNorm1d
    {input_size: !ref <channels>}
  relu1: !new:torch.nn.ReLU
  conv2: !new:speechbrain.nnet.CNN.Conv1d
    {in_channels: !ref <channels>, out_channels: !ref <channels>, kernel_size: 5}
  norm2: !new:speechbrain.nnet.normalization.BatchNorm1d
    {input_size: !ref <channels>}
  relu2: !new:torch.nn.ReLU
  drop2: !new:torch.nn.Dropout [!ref <dropout>]
  conv3: !new:speechbrain.nnet.CNN.Conv1d
    {in_channels: !ref <channels>, out_channels: !ref <channels>, kernel_size: 5, dilation: 2}
  norm3: !new:speechbrain.nnet.normalization.BatchNorm1d
    {input_size: !ref <channels>}
  relu3: !new:torch.nn.ReLU
  drop3: !new:torch.nn.Dropout [!ref <dropout>]
  lstm: !new:torch.nn.LSTM
    {input_size: !ref <channels>, hidden_size: !ref <hidden>, bidirectional: True, batch_first: True}
  drop4: !new:torch.nn.Dropout [!ref <dropout>]
  out: !new:torch.nn.Linear [!ref <hidden> * 2, !ref <outputs>]
  log_softmax: !new:torch.nn.LogSoftmax {dim: -1}

encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
  features: !ref <features>
  network: !ref <network>

tokenizer: !new:speechbrain.dataio.encoder.CTCTextEncoder

decoding_function: !name:speechbrain.decoders.ctc_greedy_decode
  blank_id: !ref <blank_index>

modules:
  encoder: !ref <encoder>

pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    network: !ref <network>
    tokenizer: !ref <tokenizer>
