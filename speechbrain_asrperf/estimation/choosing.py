"""Choosing the few conditions of a large grid that are worth decoding for a calibration."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np

from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import DISTANCES, CepstralDistance
from speechbrain_asrperf.estimation.conditions import Pair, Trial
from speechbrain_asrperf.estimation.pooling import pooled_distances
from speechbrain_asrperf.progress import progress

_SECONDS = 15


def choose_trials(trials: list[Trial], count: int) -> list[Trial]:
    """Return the `count` trials that differ most in their distances, in their first order."""
    if count >= len(trials):
        return trials
    distance = CepstralDistance(max_delay_s=0)
    distances = [
        itemgetter(*DISTANCES)(pooled_distances(_beginning(trial), distance))
        for trial in progress(trials, "Choosing")
    ]
    return [trials[at] for at in spread_out(distances, count)]


def spread_out(distances: Sequence[Sequence[float]], count: int) -> list[int]:
    """Start at the least distorted row, and go on to the one farthest from all that are taken.

    That takes in the extremes, so later estimates are in range, and fills the space between evenly.
    """
    points = np.sqrt(distances)
    points = points / (points.std(0) + 1e-9)
    chosen, gaps = [int(points.sum(1).argmin())], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return sorted(chosen)


def _beginning(trial: Trial) -> Iterator[Pair]:
    samples = 0
    for pair in trial.pairs():
        yield pair
        if (samples := samples + len(pair.clean)) > _SECONDS * SAMPLE_RATE:
            return
