"""The timing of a whole recording against its reference: a delay that may be long, or change."""

from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.audio.alignment import MAX_DELAY_S, find_delay, stretches
from speechbrain_asrperf.audio.io import SAMPLE_RATE

_USUAL_DELAY = round(MAX_DELAY_S * SAMPLE_RATE)
_ALIGNED_ON = 30 * SAMPLE_RATE
_LEG, _LEGS_AT_ONCE = 32_768, 32  # A delay is taken to hold for a leg of so many samples.
_HARMLESS_SLIP = 32
_NO_FLUKE = 0.1  # Unrelated stretches of speech correlate less than this.


def overall_delay(degraded: torch.Tensor, clean: torch.Tensor) -> int:
    """Return by how many samples a waveform ``(time,)`` lags, where its reference is loudest.

    An unusually long delay, of up to half the length, is believed only if it stands out.
    """
    start = max(int(clean.argmax()) - _ALIGNED_ON // 2, 0)
    half = min(len(degraded), len(clean), _ALIGNED_ON) // 2
    degraded, clean = (wave[None, start : start + _ALIGNED_ON] for wave in (degraded, clean))
    usual, clear = find_delay(degraded, clean, torch.tensor([min(_USUAL_DELAY, half)]))
    if clear and _likeness(degraded[0], clean[0], int(usual)) > _NO_FLUKE:
        return int(usual)
    longer, clear = find_delay(degraded, clean, torch.tensor([half]))
    return int(longer if clear else usual)


def find_slips(degraded: torch.Tensor, clean: torch.Tensor, drift: int) -> list[int]:
    """Follow a delay that changes, as when two clocks differ or a buffer is lost.

    The waveforms are in step somewhere, and their lengths differed by `drift` samples. Return the
    lag of each leg, or nothing if they stay in step. An unclear lag becomes the nearest clear one.
    """
    if (count := len(clean) // _LEG) < 2:
        return []
    found = []
    for legs in torch.arange(count).split(_LEGS_AT_ONCE):
        heard, said = (_legs(wave, (_LEG * legs).tolist()) for wave in (degraded, clean))
        found.append(find_delay(heard, said, torch.full_like(legs, _USUAL_DELAY + drift)))
    lags, clear = (torch.cat(parts).numpy() for parts in zip(*found, strict=True))
    if not (abs(lags[clear]) > _HARMLESS_SLIP).any():
        return []
    nearest = np.interp(range(count), np.flatnonzero(clear), range(clear.sum())).round()
    return [int(lag) for lag in lags[clear][nearest.astype(int)]]


def remove_lag(degraded: torch.Tensor, lag: int, slips: Sequence[int]) -> torch.Tensor:
    """Move a waveform back by `lag`, and each leg by its slip too. The last holds to the end."""
    if not slips:
        return degraded[lag:]
    length = len(degraded) - lag - slips[-1]
    starts = [x + lag + slips[min(x // _LEG, len(slips) - 1)] for x in range(0, length, _LEG)]
    return _legs(degraded, starts).flatten()[:length]


def _likeness(degraded: torch.Tensor, clean: torch.Tensor, delay: int) -> float:
    heard, said = degraded[max(delay, 0) :], clean[max(-delay, 0) :]
    length = min(len(heard), len(said))
    heard, said = heard[:length].diff(), said[:length].diff()
    return float((heard @ said).abs() / (heard.norm() * said.norm()))


def _legs(wave: torch.Tensor, starts: list[int]) -> torch.Tensor:
    return stretches(wave.expand(len(starts), -1), starts, _LEG)
