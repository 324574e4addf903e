"""The words that fail first, from their fates in rehearsal.

A spliced word has quirks that the real one lacks, so the worst ones look worse than they are. Each
word's rate is therefore drawn towards the estimate for the whole task.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from speechbrain_asrperf.language.task import Task

NAMED = 5
NOTHING = -1
# These were chosen on the fitting side.
_PRIOR_DRAWS = 4
_ALONE, _BESIDE, _SEARCHED = 0.3, 0.05, 0.6  # How far a difference in log-odds is believed.
_LEAST_RATE = 0.02


@dataclass(frozen=True)
class WeakEntry:
    """A word that fails early: what it is likeliest heard as, and how often it fails, in percent.

    `heard` is empty if that is nothing, or no more than the start of a phrase.
    """

    spoken: str
    heard: str
    error_rate: float


class Fates(NamedTuple):
    """For each spliced word: its number, its chances to fail and to be its `rival`, and that."""

    words: np.ndarray
    failed: np.ndarray
    chances: np.ndarray
    rivals: np.ndarray

    @classmethod
    def of(cls, words: np.ndarray, heard: np.ndarray) -> Fates:
        """Return the fates in a search, which hears one word or `NOTHING`."""
        return cls(words, words != heard, words != heard, heard)

    def log_odds(self, size: int) -> np.ndarray:
        """Return those of each word's failing. With few draws, they stay near the mean."""
        failures = np.bincount(self.words, self.failed, size) + _PRIOR_DRAWS * self.failed.mean()
        rates = failures / (np.bincount(self.words, minlength=size) + _PRIOR_DRAWS)
        return np.log((rates + _LEAST_RATE) / (1 - rates + _LEAST_RATE))


@dataclass(frozen=True)
class Mistakes:
    """What became of a task's words in one condition: by their best paths, and in any search."""

    task: Task
    best_paths: Fates
    searched: Fates | None

    def weakest(self, error_rate: float) -> list[WeakEntry]:
        """Return the words that cause the most errors, if this share of the known ones fails."""
        names, shares = self.task.model.words, self.task.word_weights
        opinions = [(_ALONE, self.best_paths)]
        if self.searched:
            opinions = [(_BESIDE, self.best_paths), (_SEARCHED, self.searched)]
        log_odds = np.sum([trust * fates.log_odds(len(names)) for trust, fates in opinions], 0)
        rates = _with_mean(log_odds, shares, error_rate)
        erring = np.unique(np.concatenate([x.words[x.chances > 0] for _, x in opinions]))
        worst = erring[np.argsort(-(shares * rates)[erring], kind="stable")[:NAMED]]
        return [
            WeakEntry(names[word], "" if rival == NOTHING else names[rival], 100 * rate)
            for word, rate in zip(worst, rates[worst].tolist(), strict=True)
            for rival in [_likeliest_rival(word, opinions)]
        ]


def _with_mean(log_odds: np.ndarray, weights: np.ndarray, mean: float) -> np.ndarray:
    """Return the probabilities, after adding to all `log_odds` what gives them this `mean`."""

    def rates(step: int) -> np.ndarray:
        return scipy.special.expit(log_odds + step / 10_000)

    steps, mean = range(-200_000, 200_000), min(mean, 0.9999)  # Scipy's solvers are slow to load.
    return rates(steps[bisect(steps, mean, key=lambda x: np.average(rates(x), weights=weights))])


def _likeliest_rival(word: int, opinions: Sequence[tuple[float, Fates]]) -> int:
    rivals = np.concatenate([x.rivals[x.words == word] for _, x in opinions])
    votes = np.concatenate([trust * x.chances[x.words == word] for trust, x in opinions])
    return int(np.bincount(rivals - NOTHING, votes).argmax()) + NOTHING
