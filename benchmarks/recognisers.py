"""The recognisers that are benchmarked, by the names that the scripts take."""

from functools import cache
from pathlib import Path

import torch

from benchmarks import corpus
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.hearing import Hearing
from speechbrain_asrperf.files import fingerprint, replacing

DEFAULT = "pocketsphinx"
MODELS = {
    DEFAULT: None,
    "wav2vec2": corpus.HERE.parent / "results" / "wav2vec2",
    "an4": corpus.HERE.parent / "results" / "an4" / "model",
    "whisper": "openai/whisper-tiny",
}
TRAINED_ON = {"wav2vec2": ("cut", "dictation"), "an4": ("an4",)}
"""The families of speech that are like a model's training data."""
_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def results(model: str) -> Path:
    return corpus.RESULTS / model


@cache
def recogniser(model: str) -> Recogniser:
    loaded = load_recogniser(MODELS[model])
    if model == "wav2vec2":
        for module in loaded._model.modules():
            if _BFLOAT16 and isinstance(module, torch.nn.Linear):
                module.bfloat16()  # Or autocast converts it for each utterance.
        loaded.frame_scores = _thrifty(loaded.frame_scores)
    return loaded


@cache
def in_noise(loaded: Recogniser, noises: tuple[str, ...], snr: float) -> PhoneModel:
    """Return the phone model that the noise options give, on the probe's half of each noise."""
    options = {"noise": {name: corpus.noise(name, "probe") for name in noises}, "snr": snr}
    return Hearing(options, setup.idle_listener(loaded, options)).pooled


def _thrifty(frame_scores):
    """Run a network in bfloat16 where that is faster, and on each waveform only once."""

    def scores(wave: torch.Tensor) -> torch.Tensor:
        if not (path := corpus.WORK / "frames" / f"{fingerprint(wave.numpy())}.pt").exists():
            with torch.autocast("cpu", torch.bfloat16, _BFLOAT16), replacing(path) as temporary:
                torch.save(frame_scores(wave).clone(), temporary)
        return torch.load(path)

    return scores
