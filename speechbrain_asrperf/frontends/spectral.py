"""Denoisers that weight a short-time spectrum: subtraction, Wiener and MMSE-STSA.

All take the noise to be steady over an utterance, or a minute of a longer one, and read it from the
quietest frames.
"""

from collections.abc import Callable

import numpy as np
import torch

from speechbrain_asrperf.audio.io import minutes_in
from speechbrain_asrperf.frontends.gains import Rule, decision_directed

_FRAME, _HOP = 512, 128
_QUIET_SHARE = 0.2


def filter_spectrum(wave: torch.Tensor, gains: Callable[[np.ndarray], np.ndarray]) -> torch.Tensor:
    """Apply `gains`, a function of the a posteriori SNR ``(frames, bins)``, to a waveform."""
    if minutes_in(wave) > 1:
        pieces = wave.tensor_split(minutes_in(wave))
        return torch.cat([filter_spectrum(piece, gains) for piece in pieces])
    window = torch.hann_window(_FRAME)
    spectrum = torch.stft(wave, _FRAME, _HOP, window=window, return_complex=True)
    power = np.ascontiguousarray((spectrum.real.square() + spectrum.imag.square()).T.double())
    quiet = power.sum(1).argsort()[: max(1, round(_QUIET_SHARE * len(power)))]
    noise = power[quiet].mean(0) + 1e-10 * power.mean() + 1e-30
    weights = torch.from_numpy(gains((power / noise).clip(min=1e-10))).float().T
    return torch.istft(spectrum * weights, _FRAME, _HOP, window=window, length=len(wave))


def spectral_subtraction(wave: torch.Tensor) -> torch.Tensor:
    """Subtract twice the noise power, down to a floor 20 dB below the input."""
    return filter_spectrum(wave, lambda snr: np.sqrt((1 - 2 / snr).clip(min=0.01)))


def wiener(wave: torch.Tensor) -> torch.Tensor:
    """Apply a Wiener filter with a decision-directed a priori SNR."""
    return filter_spectrum(wave, lambda snr: decision_directed(snr, Rule.WIENER))


def mmse_stsa(wave: torch.Tensor) -> torch.Tensor:
    """Apply Ephraim and Malah's minimum mean-square error estimate of the spectral amplitude."""
    return filter_spectrum(wave, lambda snr: decision_directed(snr, Rule.STSA))
