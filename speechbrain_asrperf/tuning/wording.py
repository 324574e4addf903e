"""Choosing one wording for each command, so that the set is the least confusable."""

from collections.abc import Sequence

import numpy as np

from speechbrain_asrperf.simd import compiled

MAX_WORDINGS = 5000
_WORK = 3e8  # Cells of c that the search reads, about.
_MOST_STARTS = 2000


def list_error(
    c: np.ndarray, weights: np.ndarray, chosen: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Return 1 − P of each command, from c ``(wordings, wordings)`` and the `chosen` wordings."""
    return 1 - weights / (c[chosen][:, chosen] @ weights).clip(min=weights)


def choose_wordings(
    c: np.ndarray, weights: np.ndarray, options: list[list[int]], seed: int
) -> np.ndarray:
    """Return the set with the lowest SAWER that a search finds. No wording serves twice if it can.

    Each round changes some commands of the best set at random, and then gives one command after
    another its best wording until none changes.
    """
    flat, starts = np.concatenate(options), np.cumsum([0, *map(len, options)])
    sizes, generator = np.diff(starts), np.random.default_rng(seed)
    best, least = flat[starts[:-1]], np.inf
    for attempt in range(int(np.clip(_WORK / (8 * len(flat) * len(options)), 2, _MOST_STARTS))):
        shaken = generator.random(len(options)) < generator.random() * bool(attempt)
        chosen = np.where(shaken, flat[starts[:-1] + generator.integers(sizes)], best)
        if (error := _descend(c, weights, flat, starts, chosen)) < least * (1 - 1e-9):
            best, least = chosen, error
    return best


@compiled
def _descend(
    c: np.ndarray, weights: np.ndarray, options: np.ndarray, starts: np.ndarray, chosen: np.ndarray
) -> float:
    """Improve `chosen` in place. Return its SAWER as a share, plus 1 for each repeated wording."""
    count, error = len(chosen), np.inf
    while True:
        rivals, twice = np.zeros(count), 0.0
        for a in range(count):
            for b in range(count):
                rivals[a] += (a != b) * c[chosen[a], chosen[b]] * weights[b]
                twice += a < b and chosen[a] == chosen[b]
        before, error = error, twice + (weights * rivals / (weights + rivals)).sum()
        if error >= before * (1 - 1e-9):
            return error
        for a in range(count):
            for b in range(count):
                rivals[b] = max(rivals[b] - c[chosen[b], chosen[a]] * weights[a], 0)
            least, rivals_of_best = np.inf, 0.0
            for wording in options[starts[a] : starts[a + 1]]:
                own = total = 0.0
                for b in range(count):
                    if b != a:
                        theirs = rivals[b] + c[chosen[b], wording] * weights[a]
                        total += weights[b] * theirs / (weights[b] + theirs) + (
                            chosen[b] == wording
                        )
                        own += c[wording, chosen[b]] * weights[b]
                total += weights[a] * own / (weights[a] + own)
                if total < least:
                    least, chosen[a], rivals_of_best = total, wording, own
            for b in range(count):
                rivals[b] += c[chosen[b], chosen[a]] * weights[a]
            rivals[a] = rivals_of_best
