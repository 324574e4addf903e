"""The base of front ends whose output is pocketsphinx's cepstra, not a waveform."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
import torch

from speechbrain_asrperf.audio.io import to_pcm
from speechbrain_asrperf.audio.sphinx_cepstra import SphinxCepstra


@cache
def _extractor() -> SphinxCepstra:
    return SphinxCepstra(remove_noise=False)


def plain_cepstra(wave: torch.Tensor) -> np.ndarray:
    """Return the ``en-us`` cepstra of a waveform, without pocketsphinx's own noise removal."""
    # Quiet audio, which a filter may leave, would be lost in rounding to 16 bits.
    return _extractor()(to_pcm(wave * (0.5 / max(float(wave.abs().max()), 1e-9))))


class CepstralFrontEnd(ABC):
    """Takes the place of the recogniser's feature extraction, its noise removal included."""

    @abstractmethod
    def __call__(self, wave: torch.Tensor) -> torch.Tensor:
        """Return the cepstra ``(frames, 13)`` of a noisy waveform."""

    def reference(self, clean: torch.Tensor) -> torch.Tensor:
        """Return what a perfect run would give, had the noise not been there."""
        return torch.from_numpy(plain_cepstra(clean))
