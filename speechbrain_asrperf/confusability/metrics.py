"""Acoustic perplexity and the synthetic acoustic word error rate, SAWER."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.competition import Competition, Outcome
from speechbrain_asrperf.confusability.solver import Solver
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.binary import BinaryModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.progress import progress

NGRAM_SMOOTHING = 1e-6
MAX_TOP = 1000
CELLS_AT_ONCE = 4_000_000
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


def default_smoothing(task: Task) -> float:
    """Return the floor ε. A list has none, because the decoder must choose one of its entries."""
    return 0.0 if task.isolated else NGRAM_SMOOTHING


def confusability(
    model: PhoneModel,
    task: Task,
    vocabulary: Vocabulary,
    scale: float,
    smoothing: float | None = None,
    top: int = 0,
) -> Confusability:
    """Judge each word w, said after history h, by P = p(w|h) / (Σ_x c(w, x)·p(x|h) + smoothing).

    c(w, x) = (ξ(w, x) / ξ(w, w))^scale, with the best heard pronunciation, averaged over the spoken
    ones. `top` confusions are kept for each word.
    """
    smoothing = default_smoothing(task) if smoothing is None else smoothing
    if not (0 < scale < math.inf and 0 <= smoothing < math.inf and 0 <= top <= MAX_TOP):
        raise InputError(
            "the acoustic scale must be positive, the smoothing not negative, "
            f"and --top between 0 and {MAX_TOP}"
        )
    competition = Competition(task, smoothing)
    right, pairs = np.where(task.is_word, 0.0, np.nan), []
    for words, c in _confusion_blocks(model, vocabulary, scale):
        tokens = [vocabulary.said[word] for word in words]
        outcome = competition(c.numpy(force=True), tokens, top)
        right[np.concatenate(tokens)] = outcome.right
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


@torch.no_grad()
def _confusion_blocks(
    model: PhoneModel, vocabulary: Vocabulary, scale: float
) -> Iterator[tuple[list[int], torch.Tensor]]:
    """Yield some of the words said, and their rows of c."""
    solve, variants = Solver(model, vocabulary.heard), vocabulary.variants
    said = sorted(vocabulary.said, key=lambda word: len(variants[word][0]))
    size = max(64, CELLS_AT_ONCE // len(vocabulary.heard))
    for first in progress(range(0, len(said), size), "Comparing words"):
        words = said[first : first + size]
        others = [(row, v) for row, word in enumerate(words) for v in variants[word][1:]]
        spoken = [variants[word][0] for word in words] + [variant for _, variant in others]
        rows = [row for row, _ in others]
        # A word's own log ξ is above −5 a phone, and a c below e^−40 counts for nothing.
        log_xi = solve(spoken, floor=-5 * max(map(len, spoken)) - 40 / scale)
        c = vocabulary.confusions(log_xi, words + [words[row] for row in rows], scale)
        c, rest = c[: len(words)], c[len(words) :]
        c.index_add_(0, torch.tensor(rows, dtype=torch.int64, device=c.device), rest)
        yield words, c.div_(c.new_tensor([[len(variants[word])] for word in words]))
