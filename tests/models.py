"""Small SpeechBrain models whose right answers are known.

Their "speech" is a tone for each unit, and their encoder reads the tones off a spectrum.
"""

import textwrap

import sentencepiece
import torch
from speechbrain.dataio.encoder import CTCTextEncoder

FRAME = 320  # 20 ms, so bins lie 50 Hz apart.


def tone_speech(outputs, frames_each=2):
    """Return a waveform that takes the `ToneEncoder` through the numbered outputs."""
    bins = 4 + torch.tensor(outputs).repeat_interleave(frames_each)
    return 0.1 * (2 * torch.pi * bins[:, None] * torch.arange(FRAME) / FRAME).sin().flatten()


class ToneEncoder(torch.nn.Module):
    """Output k listens to bin 4 + k, and a little to its neighbours, so they are confusable."""

    def __init__(self, outputs):
        super().__init__()
        distance = (torch.arange(outputs)[:, None] - torch.arange(outputs)).abs()
        self.weights = torch.nn.Parameter(12.0 * (distance == 0) + 8.0 * (distance == 1))

    def forward(self, waves, lengths=None):
        spectrum = torch.fft.rfft(waves.unfold(-1, FRAME, FRAME)).abs() / 16
        return spectrum[..., 4 : 4 + len(self.weights)] @ self.weights


class DeafEncoder(ToneEncoder):
    """Hears output 0, unless a tone is as loud as those of `tone_speech`."""

    def forward(self, waves, lengths=None):
        return super().forward(waves) + 6.0 * (torch.arange(len(self.weights)) == 0)


class Halving(torch.nn.Module):
    """A waveform enhancer that records the length of what it was given."""

    lengths: list[int] = []  # noqa: RUF012

    def forward(self, waves):
        Halving.lengths.append(waves.shape[1])
        return waves / 2, None


def write_model(folder, yaml, loadables="{}", **checkpoints):
    folder.mkdir(parents=True, exist_ok=True)
    pretrainer = "pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer\n  loadables: "
    (folder / "hyperparams.yaml").write_text(
        textwrap.dedent(yaml) + pretrainer + loadables, encoding="utf-8"
    )
    for name, module in checkpoints.items():
        torch.save(module.state_dict(), folder / f"{name}.ckpt")
    return folder


def save_labels(folder, labels):
    encoder = CTCTextEncoder()
    encoder.update_from_iterable(labels, sequence_input=False)
    folder.mkdir(parents=True, exist_ok=True)
    encoder.save(folder / "tokenizer.ckpt")


def ctc_model(folder, labels, blank, encoder="ToneEncoder"):
    """Write an EncoderASR."""
    save_labels(folder, labels)
    yaml = f"""
        tokenizer: !new:speechbrain.dataio.encoder.CTCTextEncoder
        decoding_function: !name:speechbrain.decoders.ctc_greedy_decode {{blank_id: {blank}}}
        modules: {{encoder: !new:tests.models.{encoder} [{len(labels)}]}}
    """
    return write_model(folder, yaml.rstrip(" "), "{tokenizer: !ref <tokenizer>}")


def piece_model(folder, lines, head="loaded"):
    """Write an EncoderDecoderASR over word pieces. Its CTC head may be absent or unloaded."""
    folder.mkdir(parents=True)
    with (folder / "tokenizer.ckpt").open("wb") as stream:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=stream,
            vocab_size=60,
            model_type="bpe",
            minloglevel=3,
        )
    identity = torch.nn.Linear(60, 60, bias=False)
    torch.nn.init.eye_(identity.weight)
    yaml = f"""
        tokenizer: !new:sentencepiece.SentencePieceProcessor
        blank_index: 0
        {"ctc_lin" if head else "unused"}: !new:torch.nn.Linear [60, 60, False]
        modules:
          encoder: !new:tests.models.ToneEncoder [60]
          decoder: !new:torch.nn.Identity
    """
    loadables = (
        "{tokenizer: !ref <tokenizer>" + ", ctc_lin: !ref <ctc_lin>" * (head == "loaded") + "}"
    )
    write_model(folder, yaml.rstrip(" "), loadables, ctc_lin=identity)
    return sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.ckpt"))


def hybrid_model(folder, lexicon, phones):
    """Write a model of three states a phone, whose HMMAligner has the lexicon."""
    folder.mkdir(parents=True)
    lines = "".join(f"{word} /{sounds}/\n" for word, sounds in lexicon.items())
    (folder / "lexicon.txt").write_text(lines, encoding="utf-8")
    yaml = f"""
        aligner: !new:speechbrain.alignment.aligner.HMMAligner
          states_per_phoneme: 3
          lexicon_path: {folder / "lexicon.txt"}
        modules: {{encoder: !new:tests.models.ToneEncoder [{3 * phones}]}}
    """
    return write_model(folder, yaml.rstrip(" "))


def mask_model(folder):
    """Write a SpectralMaskEnhancement whose mask is all ones."""
    yaml = """
        compute_stft: !new:speechbrain.processing.features.STFT [16000]
        compute_istft: !new:speechbrain.processing.features.ISTFT [16000]
        spectral_magnitude: !name:speechbrain.processing.features.spectral_magnitude {power: 0.5}
        resynth: !name:speechbrain.processing.signal_processing.resynthesize
          {stft: !ref <compute_stft>, istft: !ref <compute_istft>}
        modules: {enhance_model: !new:torch.nn.Threshold [1.0e+9, 1.0]}
    """
    return write_model(folder, yaml.rstrip(" "))


def sepformer(folder, sources=1):
    """Write a small SepformerSeparation with seeded weights."""
    yaml = """
        sample_rate: 16000
        num_spks: {0}
        seed: !apply:torch.manual_seed [0]
        block: !new:speechbrain.lobes.models.dual_path.SBTransformerBlock [1, 8, 2, 8]
        modules:
          encoder: !new:speechbrain.lobes.models.dual_path.Encoder [16, 8]
          masknet: !new:speechbrain.lobes.models.dual_path.Dual_Path_Model
            {{in_channels: 8, out_channels: 8, num_spks: {0},
             intra_model: !ref <block>, inter_model: !ref <block>}}
          decoder: !new:speechbrain.lobes.models.dual_path.Decoder [8, 1, 16, 8]
    """.rstrip(" ")
    return write_model(folder, yaml.format(sources))
