"""Weighted phone edit distance: one spoken word in each SIMD lane, against a trie of heard words.

Start from deleting the one word and inserting the other. Pairing two phones instead gains their
deletion and insertion costs less their substitution cost, and the best total gain is

    D[i, j] = max(D[i−1, j], D[i, j−1], D[i−1, j−1] + gain[i, j]).
"""

from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.confusability import layout
from speechbrain_asrperf.confusability.chains import Pronunciations, number_phones
from speechbrain_asrperf.confusability.trie import Trie, build_trie
from speechbrain_asrperf.simd import (
    LANES,
    allocate,
    any_greater,
    compiled,
    in_threads,
    load,
    maximum,
    splat,
    store,
    transpose,
)


class Words(NamedTuple):
    phones: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray
    """Minus the cost of deleting, or inserting, the whole word."""


def numbered(costs: EditCosts, pronunciations: Pronunciations, each: np.ndarray) -> Words:
    """Return the words in numbers. `each` phone has that cost of deletion, or of insertion."""
    phones, lengths = number_phones(costs.topology, pronunciations)
    inside = np.arange(phones.shape[1]) < lengths[:, None]
    return Words(phones, lengths, -(each[phones] * inside).sum(1))


def pairing_gains(costs: EditCosts) -> np.ndarray:
    """Return the gain ``(spoken, heard)`` of the recurrence."""
    return costs.deletion[:, None] + costs.insertion - costs.substitution


class EditSolver:
    """Heard words, prepared once for any number of spoken ones."""

    def __init__(self, costs: EditCosts, heard: Pronunciations) -> None:
        self._costs, self._gains = costs, pairing_gains(costs)
        self._heard = numbered(costs, heard, costs.insertion)
        self._trie, self._order = build_trie(*self._heard[:2])

    def __call__(self, spoken: Pronunciations, floor: float = -np.inf) -> torch.Tensor:
        """Return minus the distances ``(spoken, heard)``."""
        out = np.empty((len(spoken), len(self._order)), np.float32)
        self._run(spoken, out, np.empty((0, 0), np.int32))
        return torch.from_numpy(out)

    def closest(self, spoken: Pronunciations, count: int) -> np.ndarray:
        """Return the numbers ``(spoken, count)`` of the closest heard words, in no order."""
        kept = np.empty((len(spoken), min(count, len(self._order))), np.int32)
        self._run(spoken, np.empty((0, 0), np.float32), kept)
        return kept

    def _run(self, spoken: Pronunciations, out: np.ndarray, kept: np.ndarray) -> None:
        words = numbered(self._costs, spoken, self._costs.deletion)
        heard = self._trie, self._order, self._heard.offsets[self._order]
        in_threads(
            lambda share: _solve(self._gains, words, share, *heard, out, kept),
            layout.lane_groups(words.lengths, LANES),
        )


@compiled
def _solve(
    gains: np.ndarray,
    spoken: Words,
    groups: np.ndarray,
    heard: Trie,
    columns: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Fill `out` with every score, or, if it is empty, `kept` with each word's best columns."""
    most, zero = spoken.lengths.max(), splat(np.float32(0))
    table = allocate(len(gains) * most, np.float32)
    stack = allocate((heard.lengths.max() + 1) * most, np.float32)
    results = allocate(max(out.shape[1], 1), np.float32)
    own, least = allocate(1, np.float32), allocate(1, np.float32)
    heaps = np.empty((LANES, kept.shape[1]), np.float32)
    for group in groups:
        rows = spoken.lengths[group[0]]
        stack[: rows * LANES], heaps[:], least[:] = 0, -np.inf, -np.inf
        for lane, word in enumerate(group):
            own[lane] = spoken.offsets[word]
            if lane and word == group[lane - 1]:  # It only fills the group.
                least[lane] = np.inf
            for row in range(rows):
                for phone, gain in enumerate(gains[spoken.phones[word, row]]):
                    table[(phone * rows + row) * LANES + lane] = gain

        node = 0
        for word, length in enumerate(heard.lengths):
            for depth in range(heard.shared[word], length):
                at, up, diagonal = heard.states[node] * rows, zero, zero
                for row in range(rows):
                    left = load(stack, depth * rows + row)
                    up = maximum(up, maximum(left, diagonal + load(table, at + row)))
                    store(stack, (depth + 1) * rows + row, up)
                    diagonal = left
                node += 1
            score = load(stack, (length + 1) * rows - 1) + splat(offsets[word]) + load(own, 0)
            if len(out):
                store(results, columns[word], score)
            elif any_greater(score, load(least, 0)):
                store(results, 0, score)
                for lane in range(LANES):
                    if results[lane] > least[lane]:
                        replace_least(heaps, lane, kept, group[lane], results[lane], columns[word])
                        least[lane] = heaps[lane, 0]
        transpose(results, group, out)


@compiled
def replace_least(
    heaps: np.ndarray, heap: int, names: np.ndarray, row: int, value: float, name: int
) -> None:
    """Put `value` in place of the least in a row of `heaps`, and its `name` beside it."""
    at, size = 0, heaps.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heaps[heap, min(child + 1, size - 1)] < heaps[heap, child]
        if heaps[heap, child] >= value:
            break
        heaps[heap, at], names[row, at], at = heaps[heap, child], names[row, child], child
    heaps[heap, at], names[row, at] = value, name
