"""A language model's expected errors, by word and by resampled text."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from speechbrain_asrperf.language.task import Task

RESAMPLES = 1000
_MOST_PARTS = 2000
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

    Sentences are drawn with replacement, or runs of them in a long text. The draws depend on the
    seed and the number of sentences alone, so models are compared on the same ones.
    """
    count = min(len(task.sentences), _MOST_PARTS)
    sentence = (np.cumsum(~task.is_word) - ~task.is_word)[task.is_word]
    part = sentence * count // len(task.sentences)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    draws = np.vstack([np.ones(count), draws])
    return {
        name: 100 * (draws @ np.bincount(part, errors[task.is_word])) / (draws @ np.bincount(part))
        for name, errors in terms.items()
    }


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """Return the 90% interval of a figure from `resampled_rates`."""
    low, high = np.quantile(resampled[1:], (0.05, 0.95)).tolist()
    return low, high
