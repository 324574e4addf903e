"""Two Wiener stages and blind equalisation, after ETSI ES 202 050.

This follows the standard's outline and is not bit-exact. It works on the full 16 kHz band, filters
in the frequency domain, and has no waveform processing or frame dropping.
"""

from functools import cache

import numpy as np
import torch
import torchaudio

from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.frontends.cepstral import CepstralFrontEnd, plain_cepstra
from speechbrain_asrperf.frontends.gains import Rule, decision_directed
from speechbrain_asrperf.frontends.spectral import filter_spectrum

_EQUALISER_STEP = 0.0088


@cache
def _mel_smoothing(bins: int) -> np.ndarray:
    """Return the matrix that averages gains in mel bands and spreads them back over the bins."""
    bands = torchaudio.functional.melscale_fbanks(bins, 0, SAMPLE_RATE / 2, 25, SAMPLE_RATE)
    bands = bands.double().numpy()
    bands[0, 0] = bands[-1, -1] = 1
    return (bands / bands.sum(0)) @ (bands.T / bands.sum(1))


def _first_stage(snr: np.ndarray) -> np.ndarray:
    two_frames = (snr + np.vstack([snr[:1], snr[:-1]])) / 2
    return decision_directed(two_frames, Rule.TWO_STEP) @ _mel_smoothing(snr.shape[1])


def _second_stage(snr: np.ndarray) -> np.ndarray:
    """Filter hard where there is only noise, and gently where there is speech."""
    strength = np.interp(10 * np.log10(snr.mean(1, keepdims=True)), [3.5, 10], [0.8, 0.1])
    return 1 - strength + strength * _first_stage(snr)


def equalise(cepstra: np.ndarray) -> torch.Tensor:
    """Subtract a slowly learned bias from all coefficients but the first."""
    equalised = cepstra.copy()
    bias = np.zeros(cepstra.shape[1] - 1, np.float32)
    for frame in equalised[:, 1:]:
        frame -= bias
        bias += _EQUALISER_STEP * frame
    return torch.from_numpy(equalised)


class AdvancedFrontEnd(CepstralFrontEnd):
    """The article's AFE."""

    def __call__(self, wave: torch.Tensor) -> torch.Tensor:
        filtered = filter_spectrum(filter_spectrum(wave, _first_stage), _second_stage)
        return equalise(plain_cepstra(filtered))

    def reference(self, clean: torch.Tensor) -> torch.Tensor:
        return equalise(plain_cepstra(clean))
