# facebook/wav2vec2-base-960h as an EncoderASR. recipes/wav2vec2/wrap.py makes the model folder.
source: facebook/wav2vec2-base-960h
sample_rate: 16000
blank_index: 0

# SpeechBrain's wrapper drops the model's output layer, so that is loaded apart.
wav2vec2: !new:speechbrain.integrations.huggingface.wav2vec2.Wav2Vec2
  source: !ref <source>
  save_path: !name:huggingface_hub.constants.HF_HUB_CACHE
  freeze: True
head: !new:torch.nn.Linear [768, 32]

encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
  wav2vec2: !ref <wav2vec2>
  head: !ref <head>
  log_softmax: !new:torch.nn.LogSoftmax {dim: -1}

tokenizer: !new:speechbrain.dataio.encoder.CTCTextEncoder

decoding_function: !name:speechbrain.decoders.ctc_greedy_decode
  blank_id: !ref <blank_index>

modules:
  encoder: !ref <encoder>

pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    head: !ref <head>
    tokenizer: !ref <tokenizer>
