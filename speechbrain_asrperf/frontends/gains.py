"""The gains of a spectrum's bins, with the a priori SNR tracked as Ephraim and Malah (1984) do."""

from enum import IntEnum
from functools import cache

import numpy as np
import scipy

from speechbrain_asrperf.simd import compiled, inlined

_MEMORY = 0.98
_LEAST_PRIOR = 10 ** (-25 / 10)
_LEAST_AMPLITUDE_SNR = 0.08
_STEPS = 4096  # Of the table. It is then right to seven digits.


class Rule(IntEnum):
    """How a bin's a priori and a posteriori SNRs give its gain."""

    WIENER = 0
    STSA = 1
    TWO_STEP = 2


def decision_directed(posterior: np.ndarray, rule: Rule) -> np.ndarray:
    """Return the gains for a posteriori SNRs ``(frames, bins)``."""
    return _track(posterior, rule, _bessel_table() if rule is Rule.STSA else np.empty(0))


@cache
def _bessel_table() -> np.ndarray:
    """Tabulate the slow part of MMSE-STSA over v / (1 + v), where it is smooth and tends to 1."""
    v = np.arange(_STEPS) / np.arange(_STEPS, 0, -1)
    bessel = (1 + v) * scipy.special.i0e(v / 2) + v * scipy.special.i1e(v / 2)
    return np.append(np.pi / 4 * bessel**2 / (1 + v), 1)


@inlined
def _stsa(wiener: float, posterior: float, table: np.ndarray) -> float:
    v = wiener * posterior
    place = _STEPS * v / (1 + v)
    at = int(place) if 0 <= place < _STEPS else _STEPS - 1
    slow = table[at] + (place - at) * (table[at + 1] - table[at])
    return np.sqrt(wiener * (1 + v) * slow / posterior)


@inlined
def _two_step(prior: float, posterior: float) -> float:
    first = np.sqrt(prior) / (1 + np.sqrt(prior))
    refined = max(first * np.sqrt(posterior), _LEAST_AMPLITUDE_SNR)
    return refined / (1 + refined)


@compiled
def _track(posterior: np.ndarray, rule: Rule, table: np.ndarray) -> np.ndarray:
    gains, (previous, priors) = np.empty_like(posterior), np.zeros((2, posterior.shape[1]))
    for frame in range(len(posterior)):  # Each step has a loop of its own, which is vectorised.
        snr, gain, bins = posterior[frame], gains[frame], range(len(priors))
        for at in bins:
            tracked = _MEMORY * previous[at] + (1 - _MEMORY) * max(snr[at] - 1, 0)
            priors[at] = max(tracked, _LEAST_PRIOR)
            gain[at] = priors[at] / (1 + priors[at])
        if rule == Rule.STSA:
            for at in bins:
                gain[at] = _stsa(gain[at], snr[at], table)
        elif rule == Rule.TWO_STEP:
            for at in bins:
                gain[at] = _two_step(priors[at], snr[at])
        for at in bins:
            previous[at] = gain[at] * gain[at] * snr[at]
    return gains
