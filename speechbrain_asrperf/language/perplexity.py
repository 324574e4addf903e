"""Lexical measures of a task. The formulas take arrays or tensors, without importing torch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from speechbrain_asrperf.language.task import Task


def smr_perplexity(log_probs: Any, weights: Any) -> Any:
    """Return (weighted mean of p^−½)² from natural-log probabilities."""
    return ((weights * math.e ** (-0.5 * log_probs)).sum() / weights.sum()) ** 2


@dataclass(frozen=True)
class LexicalMeasures:
    """How hard a task is, sound aside. Unknown words are left out of both perplexities.

    Attributes
    ----------
    tokens
        The number of tokens scored: known words and sentence ends, or entries of a list.
    oov_rate
        The percentage of words that the model lacks.
    """

    perplexity: float
    smr_perplexity: float
    tokens: int
    oov_rate: float


def lexical_measures(task: Task) -> LexicalMeasures:
    """Measure a task, pooling all its tokens."""
    scored = task.numbers >= 0
    log_probs, weights = task.log_probs[scored], task.weights[scored]
    return LexicalMeasures(
        perplexity=math.exp(-np.average(log_probs, weights=weights)),
        smr_perplexity=float(smr_perplexity(log_probs, weights)),
        tokens=int(np.ceil(weights).sum()),
        oov_rate=task.oov_rate,
    )
