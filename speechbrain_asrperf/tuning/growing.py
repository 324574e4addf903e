"""Adding words to a vocabulary, each time the one that lowers SAWER most.

A new word has a unigram alone, so after a history its probability is that times the history's
back-off weights. It wins its own tokens, and takes a little from every word that it sounds like.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.confusability.competition import Competition
from speechbrain_asrperf.confusability.metrics import UNKNOWN_SURCHARGE, ConfusionRows
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.simd import compiled

SURCHARGES = {"sawer": 0.0, "errors": UNKNOWN_SURCHARGE}
"""For each objective, what an unknown token costs beside its own error."""
MAX_CELLS = 1_000_000_000
_DRIFT = 1.001
"""A token's effect on every candidate is worked out again once its sum has grown by this factor."""


class _Tokens(NamedTuple):
    row: np.ndarray
    """In the table of each word's c times each candidate's unigram probability."""
    candidate: np.ndarray
    """The candidate that the token is, or −1."""
    own: np.ndarray
    backoff: np.ndarray
    total: np.ndarray
    """The sum over the competitors that are in the vocabulary so far."""
    counted: np.ndarray
    """The sum at which the token is counted in the gains."""


def best_additions(
    task: Task,
    vocabulary: Vocabulary,
    rows_of: ConfusionRows,
    candidates: Sequence[int],
    smoothing: float,
    surcharge: float,
) -> Iterator[tuple[int, float]]:
    """Yield the best candidate and the points of SAWER that it gains, for as long as one gains.

    The task's model has all the `candidates` already, as unigrams. The `surcharge` counts in the
    choice, and not in the points.
    """
    model, said, numbers = task.model, vocabulary.said, np.array(candidates)
    assert isinstance(model, BackoffModel)
    if len(said) * len(numbers) > MAX_CELLS:
        raise InputError(
            f"{len(numbers):,} candidates times the text's {len(said):,} distinct words are over "
            f"the limit of {MAX_CELLS:,}. Give fewer with --candidates."
        )
    unigrams = np.exp(model.levels[0].log_prob[numbers])
    competition, blocks = Competition(task, 0.0), rows_of.blocks(said)
    table, right, done = np.empty((len(said), len(numbers)), np.float32), [], 0
    for words in progress(blocks, "Comparing words"):
        c = rows_of(words)
        table[done : done + len(words)] = c[:, numbers].numpy(force=True) * unigrams
        c[:, numbers] = 0
        c[torch.arange(len(words)), words] = 1
        right.append(competition(c, [said[word] for word in words]).right)
        done += len(words)
    by_row = [said[word] for words in blocks for word in words]
    chosen = np.concatenate(by_row)
    windows, own = model.windows(task.sentences)[chosen], np.exp(task.log_probs[chosen])
    position = np.full(len(model.words), -1)
    position[numbers] = np.arange(len(numbers))
    candidate, total = position[windows[:, -1]], own / np.concatenate(right) + smoothing
    windows[:, -1] = numbers[0]
    row = np.repeat(np.arange(len(by_row)), [len(some) for some in by_row])
    tokens = _Tokens(
        row, candidate, own, np.exp(model.score(windows)) / unigrams[0], total, 0 * total
    )

    gains, added = np.zeros(len(numbers)), np.zeros(len(numbers), bool)
    best, spared = -1, surcharge * np.bincount(candidate[candidate >= 0], minlength=len(numbers))
    while not added.all():
        _add(best, tokens, table, added, gains)
        worth = np.where(added, 0, gains + spared)
        if worth[best := int(worth.argmax())] <= 0:
            return
        yield candidates[best], float(100 * gains[best] / task.is_word.sum())


@compiled
def _add(
    new: int, tokens: _Tokens, table: np.ndarray, added: np.ndarray, gains: np.ndarray
) -> None:
    """Add the candidate `new`, unless that is −1, and bring the others' `gains` up to date."""
    row, candidate, own, backoff, total, counted = tokens
    column = table[:, max(new, 0)] * np.float32(new >= 0)
    if new >= 0:
        added[new] = True
    for token in range(len(row)):
        old, mine = counted[token], candidate[token]
        if new >= 0 and mine == new:
            old = 0.0  # Until now it had nothing to lose.
        else:
            total[token] += column[row[token]] * backoff[token]
        if total[token] <= old * _DRIFT:
            continue
        counted[token] = now = total[token]
        if mine >= 0 and not added[mine]:
            gains[mine] += own[token] / now - (own[token] / old if old else 0.0)
            continue
        # With the share s of a rival, the token's P falls from own / sum to own / (sum + s).
        shares, weight = table[row[token]], backoff[token]
        chance, before, old = own[token] / now, own[token] / old if old else 0.0, old or 1.0
        for other in range(len(gains)):
            share = weight * shares[other]
            gains[other] += share * (before / (old + share) - chance / (now + share))
