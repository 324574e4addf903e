"""A language model's expected errors, by word and by resampled text."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from speechbrain_asrperf.language.task import Task

RESAMPLES = 1000
_LEAST_PARTS, _MOST_PARTS = 20, 2000
_COSTLY = 10


@dataclass(frozen=True)
class CostlyWord:
    """A word of the text, how often it is said, and how many of those are expected to be errors."""

    word: str
    count: int
    errors: float
    unknown: bool


def costly_words(task: Task, right: np.ndarray) -> list[CostlyWord]:
    """Return the words with the most expected errors, given each token's P."""
    counts: Counter[str] = Counter()
    errors: dict[str, float] = {}
    for word, chance, is_word in zip(
        task.tokens, right.tolist(), task.is_word.tolist(), strict=True
    ):
        if is_word:
            counts[word] += 1
            errors[word] = errors.get(word, 0.0) + 1 - chance
    worst = sorted(errors, key=lambda word: -errors[word])[:_COSTLY]
    return [CostlyWord(w, counts[w], errors[w], w not in task.model.index) for w in worst]


def resampled_rates(
    task: Task, terms: Mapping[str, np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Return each kind of tokens' errors in percent: on the text, and then on each of `RESAMPLES`.

    That is the Bayesian bootstrap of its sentences: of runs of them if they are many, and of parts
    if they are few, as in a text on one line. A sentence's weights depend only on the seed and its
    number, so models are compared on the same ones, even if one of them is given a few more.
    """
    sentence = (np.cumsum(~task.is_word) - ~task.is_word)[task.is_word]
    lengths, count = np.bincount(sentence), len(task.sentences)
    along = (np.arange(len(sentence)) - (lengths.cumsum() - lengths)[sentence]) / lengths[sentence]
    cuts = math.ceil(_LEAST_PARTS / count)
    part = (cuts * sentence + (cuts * along).astype(int)) * min(count, _MOST_PARTS) // count
    draws = np.random.default_rng(seed).exponential(size=(part[-1] + 1, RESAMPLES)).T
    draws = np.vstack([np.ones(part[-1] + 1), draws])
    return {
        name: 100 * (draws @ np.bincount(part, errors[task.is_word])) / (draws @ np.bincount(part))
        for name, errors in terms.items()
    }


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """Return the 90% interval of a figure from `resampled_rates`."""
    low, high = np.quantile(resampled[1:], (0.05, 0.95)).tolist()
    return low, high
