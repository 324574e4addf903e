"""The CPU kernel: one spoken word in each SIMD lane, against a trie of heard words.

Dividing F[i, j] by the ratio of step to stay of every state up to i and j leaves

    G[i, j] = T[i, j] · (G[i−1, j−1] + G[i−1, j] + G[i, j−1]),    T = κ·s·s / (1 − κ·s·s),

three operations a cell. Heard words that start alike share their first columns. The recurrence is
the same backwards, so words that end alike share their last columns too, and the two halves meet in
a dot product.

Values are float64, because four pairs in five of an English dictionary fall below float32's range.
Each half starts from 2^450, which keeps G exact down to `LEAST_LOG`. A pair below that comes out
as −∞, and one that overflows as NaN, for the caller to solve in the log domain.
"""

import math
from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.simd import (
    BYTES,
    allocate,
    compiled,
    inlined,
    load,
    load_doubles,
    prefetch,
    splat,
    store,
)

LANES = BYTES // 8
_HALF_SHIFT = 450
_START = 2.0**_HALF_SHIFT
WHOLE_START = _START**2
LEAST, _MOST = 2.0**-400, 2.0**1020
LEAST_LOG = math.log(LEAST) - math.log(WHOLE_START)
_LN_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class Trie(NamedTuple):
    """Sorted state sequences, each without the beginning that it shares with the one before."""

    states: np.ndarray
    skips: np.ndarray
    """Beside each state, the weight of the arc that jumps over the state before it."""
    shared: np.ndarray
    lengths: np.ndarray


class Heard(NamedTuple):
    """Heard words, each cut into a beginning and an ending that may be empty."""

    beginnings: Trie
    endings: Trie
    """Reversed."""
    ending_of: np.ndarray
    """For each beginning, the number of its ending, or −1."""
    column_of: np.ndarray
    """For each beginning, the word's position in the output."""
    offsets: np.ndarray
    """By position in the output, the word's share of log ξ − log G."""


class Spoken(NamedTuple):
    """Spoken words ``(words, states)``, with `skips` and `offsets` as for heard ones."""

    states: np.ndarray
    skips: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray


@inlined
def _column(
    stack: np.ndarray, depth: int, rows: int, table: np.ndarray, at: int, stride: int
) -> None:
    """Compute column `depth` of the stack, which has two columns of zeros in front."""
    left_at = (depth + 1) * rows
    up, diagonal = splat(0.0), splat(0.0 if depth else _START)
    for row in range(rows):
        weight, left = load_doubles(table, at + row * stride), load(stack, left_at + row)
        up = weight * up + weight * (left + diagonal)  # One FMA between a row and the next.
        store(stack, left_at + rows + row, up)
        diagonal = left


@inlined
def _three_columns(
    stack: np.ndarray, depth: int, rows: int, table: np.ndarray, at: int, stride: int
) -> None:
    """As `_column`, for a phone's three states. The first two never leave the registers."""
    left_at, apart = (depth + 1) * rows, stride * rows
    first = second = third = splat(0.0)
    diagonal = splat(0.0 if depth else _START)
    for row in range(rows):
        here, left = at + row * stride, load(stack, left_at + row)
        weight = load_doubles(table, here)
        new_first = weight * first + weight * (left + diagonal)
        weight = load_doubles(table, here + apart)
        new_second = weight * second + weight * (first + new_first)
        weight = load_doubles(table, here + 2 * apart)
        third = weight * third + weight * (second + new_second)
        store(stack, left_at + 3 * rows + row, third)
        first, second, diagonal = new_first, new_second, left


@inlined
def _column_with_skips(
    stack: np.ndarray,
    depth: int,
    rows: int,
    table: np.ndarray,
    at: int,
    skip: float,
    skips: np.ndarray,
) -> None:
    """As `_column`, where the heard word has the skip weight `skip` and the spoken ones `skips`."""
    left_at, heard_skip = (depth + 1) * rows, splat(skip)
    two_above, above = splat(0.0), splat(0.0 if depth else _START)
    for row in range(rows):
        left = load(stack, left_at + row) + heard_skip * load(stack, left_at - rows + row)
        value = load_doubles(table, at + row) * (left + load(skips, row) * two_above + above)
        store(stack, left_at + rows + row, value)
        two_above, above = above, left + value


@inlined
def shifted_log(value: float) -> float:
    """Return log(value) less the starting shift, to 1e-12, in a form that LLVM vectorises."""
    bits = np.float64(value).view(np.int64)
    exponent = np.int32((bits - _ROOT_HALF_BITS) >> 32) >> 20
    mantissa = np.int64(bits - (np.int64(exponent) << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    y = z * z
    series = 2 + y * (2 / 3 + y * (2 / 5 + y * (2 / 7 + y * (2 / 9 + y * (2 / 11 + y * (2 / 13))))))
    log = z * series + np.int32(exponent - 2 * _HALF_SHIFT) * _LN_2
    return -np.inf if value < LEAST else log if value <= _MOST else np.nan


@compiled
def solve(
    weights: np.ndarray,
    spoken: Spoken,
    groups: np.ndarray,
    heard: Heard,
    ctc: bool,
    step: int,
    out: np.ndarray,
    column: int,
) -> None:
    """Write log ξ into ``out[spoken word, column + heard word]``.

    Parameters
    ----------
    weights
        T for every spoken state and each heard state that the tries use.
    groups
        ``(groups, LANES)``: numbers of spoken words. Those in a group have one length.
    step
        3 if the heard words are made of whole threes of states and have no skips, or else 1.
    """
    beginnings, endings = heard.beginnings, heard.endings
    words, heard_states = len(heard.column_of), weights.shape[1]
    most = spoken.lengths[groups[:, 0]].max()
    table, skips = allocate(heard_states * most, weights.dtype), allocate(most, np.float64)
    stack = allocate((beginnings.lengths.max() + endings.lengths.max() + 2) * most, np.float64)
    tails, results = allocate(len(endings.lengths) * most, np.float64), allocate(words, np.float64)
    for group in groups:
        rows = spoken.lengths[group[0]]
        stack[: 2 * rows * LANES] = 0
        for row in range(rows):
            for lane, word in enumerate(group):
                skips[row * LANES + lane] = spoken.skips[word, row]
                of_state = weights[spoken.states[word, row]]
                for state in range(heard_states):
                    table[(state * rows + row) * LANES + lane] = of_state[state]

        node = 0
        for ending, length in enumerate(endings.lengths):
            for depth in range(endings.shared[ending], length, step):
                at = (endings.states[node] + 1) * rows - 1
                if step == 3:
                    _three_columns(stack, depth, rows, table, at, -1)
                else:
                    _column(stack, depth, rows, table, at, -1)
                node += step
            for row in range(rows):
                store(tails, ending * rows + row, load(stack, (length + 2) * rows - 1 - row))

        node = 0
        for word, length in enumerate(beginnings.lengths):
            for depth in range(beginnings.shared[word], length, step):
                at = beginnings.states[node] * rows
                if ctc:
                    _column_with_skips(stack, depth, rows, table, at, beginnings.skips[node], skips)
                elif step == 3:
                    _three_columns(stack, depth, rows, table, at, 1)
                else:
                    _column(stack, depth, rows, table, at, 1)
                node += step
            last, ending = (length + 1) * rows, heard.ending_of[word]
            if ending < 0:
                total = load(stack, last + rows - 1) * splat(_START)
            else:
                total, above = splat(0.0), splat(0.0)
                later = max(heard.ending_of[min(word + 2, words - 1)], 0) * rows
                for row in range(rows):
                    prefetch(tails, later + row)
                    here = load(stack, last + row)
                    total = total + (here + above) * load(tails, ending * rows + row)
                    above = here
            store(results, heard.column_of[word], total)

        for at in range(len(results)):
            results[at] = shifted_log(results[at])
        for first in range(0, words, 128):  # In tiles, which stay in the cache while transposed.
            tile, offsets = results[first * LANES :], heard.offsets[first : first + 128]
            for lane, word in enumerate(group):
                target, offset = out[word, column + first :], spoken.offsets[word]
                for at in range(len(offsets)):
                    target[at] = tile[at * LANES + lane] + offsets[at] + offset
