"""Denoisers that weight a short-time spectrum: subtraction, Wiener and MMSE-STSA.

All take the noise to be steady over an utterance, or a minute of a longer one, and read it from the
quietest frames.
"""

from collections.abc import Callable

import numpy as np
import scipy
import torch

from speechbrain_asrperf.audio.io import minutes_in

_FRAME, _HOP = 512, 128
_QUIET_SHARE = 0.2
_MEMORY = 0.98
_LEAST_PRIOR = 10 ** (-25 / 10)

GainRule = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps the a priori and a posteriori SNRs of a frame's bins to their gains."""


def filter_spectrum(wave: torch.Tensor, gains: Callable[[np.ndarray], np.ndarray]) -> torch.Tensor:
    """Apply `gains`, a function of the a posteriori SNR ``(frames, bins)``, to a waveform."""
    if minutes_in(wave) > 1:
        pieces = wave.tensor_split(minutes_in(wave))
        return torch.cat([filter_spectrum(piece, gains) for piece in pieces])
    window = torch.hann_window(_FRAME)
    spectrum = torch.stft(wave, _FRAME, _HOP, window=window, return_complex=True)
    power = np.ascontiguousarray(torch.view_as_real(spectrum).square().sum(-1).T.double())
    quiet = power.sum(1).argsort()[: max(1, round(_QUIET_SHARE * len(power)))]
    noise = power[quiet].mean(0) + 1e-10 * power.mean() + 1e-30
    weights = torch.from_numpy(gains((power / noise).clip(min=1e-10))).float().T
    return torch.istft(spectrum * weights, _FRAME, _HOP, window=window, length=len(wave))


def decision_directed(posterior: np.ndarray, rule: GainRule) -> np.ndarray:
    """Return gains, with the a priori SNR tracked as Ephraim and Malah (1984) do."""
    gains = np.empty_like(posterior)
    fresh = (1 - _MEMORY) * (posterior - 1).clip(min=0)
    previous = np.zeros(posterior.shape[1])
    for frame, snr in enumerate(posterior):
        gains[frame] = rule(np.maximum(_MEMORY * previous + fresh[frame], _LEAST_PRIOR), snr)
        previous = gains[frame] ** 2 * snr
    return gains


def _stsa_rule(prior: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    v = prior / (1 + prior) * posterior
    bessel = (1 + v) * scipy.special.i0e(v / 2) + v * scipy.special.i1e(v / 2)
    return np.sqrt(np.pi * v) / (2 * posterior) * bessel


def spectral_subtraction(wave: torch.Tensor) -> torch.Tensor:
    """Subtract twice the noise power, down to a floor 20 dB below the input."""
    return filter_spectrum(wave, lambda snr: np.sqrt((1 - 2 / snr).clip(min=0.01)))


def wiener(wave: torch.Tensor) -> torch.Tensor:
    """Apply a Wiener filter with a decision-directed a priori SNR."""
    return filter_spectrum(wave, lambda snr: decision_directed(snr, lambda x, _: x / (1 + x)))


def mmse_stsa(wave: torch.Tensor) -> torch.Tensor:
    """Apply Ephraim and Malah's minimum mean-square error estimate of the spectral amplitude."""
    return filter_spectrum(wave, lambda snr: decision_directed(snr, _stsa_rule))
