"""Acoustic perplexity and the synthetic acoustic word error rate, SAWER."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from speechbrain_asrperf.confusability.competition import Competition, Outcome
from speechbrain_asrperf.confusability.solver import Sounds, solver_for
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.binary import BinaryModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.ranks import shared_out

NGRAM_SMOOTHING = 1e-6
_RANKING_FLOOR, UNKNOWN_SURCHARGE = 3e-5, 1.35  # Both were chosen on the fitting side.
MAX_TOP = 1000
CELLS_AT_ONCE = 8_000_000
"""Pairs of words held in memory. A block has at least 64 spoken words, to fill the lanes."""


@dataclass(frozen=True)
class Confusion:
    """The probability, 0 to 1, that `spoken` is recognised as `heard`."""

    spoken: str
    heard: str
    probability: float


@dataclass(frozen=True)
class Confusability:
    """How a task fares acoustically.

    Attributes
    ----------
    sawer
        The mean of 1 − P over the words said, in percent. An unknown word has P = 0.
    acoustic_perplexity
        exp(−mean log P) over the words that can be recognised.
    approximate
        Whether only a shortlist of competitors was put to the language model.
    right
        P for each token of the task: 0 for an unknown word, NaN for a sentence end.
    pairs
        The likeliest confusions of each word, most likely first.
    """

    sawer: float
    acoustic_perplexity: float
    approximate: bool
    right: np.ndarray
    pairs: list[Confusion]


def error_terms(task: Task, right: np.ndarray) -> dict[str, np.ndarray]:
    """Return the errors that each token is expected to cause, given its P, in several forms.

    SAWER is too kind to overconfident models, and to unknown words, which spoil their neighbours.
    A higher floor mends the first, and a further cost the second.
    """
    floored = 1 - right / (1 + _RANKING_FLOOR * right / np.exp(np.nan_to_num(task.log_probs)))
    return {
        "sawer": 1 - right,
        "floored_sawer": floored,
        "unknown_rate": right == 0,
        "score": floored + UNKNOWN_SURCHARGE * (right == 0),
    }


def smoothing_for(task: Task, given: float | None = None) -> float:
    """Return the floor ε. A list has none, because the decoder must choose one of its entries."""
    if given is not None and not 0 <= given < math.inf:
        raise InputError(f"the smoothing must not be negative, as {given:g} is")
    return given if given is not None else 0.0 if task.isolated else NGRAM_SMOOTHING


def check_scale(scale: float) -> None:
    """Refuse an exponent γ that is not a positive number."""
    if not 0 < scale < math.inf:
        raise InputError(f"the acoustic scale must be positive, not {scale:g}")


def check_top(top: int) -> None:
    """Refuse a number of results for each entry that is out of bounds."""
    if not 0 <= top <= MAX_TOP:
        raise InputError(f"--top must lie between 0 and {MAX_TOP}")


def confusability(
    model: Sounds,
    task: Task,
    vocabulary: Vocabulary,
    scale: float,
    smoothing: float | None = None,
    top: int = 0,
    shared: bool = False,
) -> Confusability:
    """Judge each word w, said after history h, by P = p(w|h) / (Σ_x c(w, x)·p(x|h) + smoothing).

    c(w, x) = (ξ(w, x) / ξ(w, w))^scale, with the best heard pronunciation, averaged over the spoken
    ones. `top` confusions are kept for each word. If `shared`, `ranks` may share the work.
    """
    competition = Competition(task, smoothing_for(task, smoothing))
    rows_of = ConfusionRows(model, vocabulary, scale)

    def judge(words: list[int]) -> Outcome:
        return competition(rows_of(words), [vocabulary.said[word] for word in words], top)

    blocks, label = rows_of.blocks(vocabulary.said), "Comparing words"
    outcomes = shared_out(judge, blocks, label) if shared else map(judge, progress(blocks, label))
    right, pairs = np.where(task.is_word, 0.0, np.nan), []
    for words, outcome in zip(blocks, outcomes, strict=True):
        right[np.concatenate([vocabulary.said[word] for word in words])] = outcome.right
        pairs += named_pairs(vocabulary.words, words, outcome)
    known = np.concatenate(list(vocabulary.said.values()))
    log_right = np.log(right[known].clip(min=1e-300))
    return Confusability(
        sawer=task.share(1 - right),
        acoustic_perplexity=math.exp(-np.average(log_right, weights=task.weights[known])),
        approximate=isinstance(task.model, BinaryModel),
        right=right,
        pairs=sorted(pairs, key=lambda pair: (-pair.probability, pair.spoken, pair.heard)),
    )


def named_pairs(names: Sequence[str], spoken: Sequence[int], outcome: Outcome) -> list[Confusion]:
    """Return the confusions in `outcome`, whose rows are the words numbered `spoken`."""
    rows = zip(spoken, outcome.rivals.tolist(), outcome.chances.tolist(), strict=True)
    return [
        Confusion(names[word], names[rival], chance)
        for word, rivals, chances in rows
        for rival, chance in zip(rivals, chances, strict=True)
        if chance > 0
    ]


class ConfusionRows:
    """Makes the rows of c for the words that are said, a block at a time."""

    def __init__(self, model: Sounds, vocabulary: Vocabulary, scale: float) -> None:
        self._vocabulary, self._scale = vocabulary, scale
        with torch.no_grad():
            self._solve = solver_for(model, vocabulary.heard)

    def blocks(self, words: Iterable[int]) -> list[list[int]]:
        """Cut word numbers into blocks of like length."""
        variants = self._vocabulary.variants
        ordered = sorted(words, key=lambda word: len(variants[word][0]))
        size = max(64, CELLS_AT_ONCE // len(self._vocabulary.heard) // 32 * 32)
        return [ordered[first : first + size] for first in range(0, len(ordered), size)]

    @torch.no_grad()
    def __call__(self, words: list[int]) -> torch.Tensor:
        """Return c ``(words, vocabulary)``."""
        variants = self._vocabulary.variants
        others = [(row, v) for row, word in enumerate(words) for v in variants[word][1:]]
        spoken = [variants[w][0] for w in words] + [v for _, v in others]
        rows = [row for row, _ in others]
        # A word's own log ξ is above −5 a phone, and a c below e^−40 counts for nothing.
        log_xi = self._solve(spoken, floor=-5 * max(map(len, spoken)) - 40 / self._scale)
        c, _ = self._vocabulary.confusions(log_xi, words + [words[r] for r in rows], self._scale)
        for extra, row in enumerate(rows, len(words)):
            c[row] += c[extra]
        for row in set(rows):
            c[row] /= len(variants[words[row]])
        return c[: len(words)]
