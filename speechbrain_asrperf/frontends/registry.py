"""Finding a denoiser by name."""

from collections.abc import Callable
from pathlib import Path

import torch

from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.files import DATA
from speechbrain_asrperf.frontends import spectral
from speechbrain_asrperf.frontends.advanced import AdvancedFrontEnd
from speechbrain_asrperf.frontends.enhancer import SpeechBrainEnhancer
from speechbrain_asrperf.frontends.splice import Splice

Denoiser = Callable[[torch.Tensor], torch.Tensor]
"""Maps a 16 kHz waveform ``(time,)`` to a waveform, or to cepstra if it is a `CepstralFrontEnd`."""

NONE = "none"
BUILT_IN: dict[str, Callable[[], Denoiser | None]] = {
    NONE: lambda: None,
    "subtraction": lambda: spectral.spectral_subtraction,
    "wiener": lambda: spectral.wiener,
    "mmse": lambda: spectral.mmse_stsa,
    "afe": AdvancedFrontEnd,
    "splice": lambda: Splice.load(DATA / "splice.json"),
}


KEEP_TIMING = (spectral.spectral_subtraction, spectral.wiener, spectral.mmse_stsa)
"""Denoisers known to add no delay, whose output need not be aligned."""


def load_denoiser(name: str, device: str = "cpu") -> Denoiser | None:
    """Return a built-in denoiser (None for ``none``), or a SpeechBrain enhancement model."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    if "/" not in name and not Path(name).is_dir():
        raise InputError(
            f"no denoiser {name!r}. Give one of {listing(BUILT_IN)}, or a SpeechBrain enhancement "
            "model's folder or hub name."
        )
    return SpeechBrainEnhancer(name, device)
