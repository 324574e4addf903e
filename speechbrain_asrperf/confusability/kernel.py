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
from typing import Any, NamedTuple

import numpy as np

from speechbrain_asrperf.simd import (
    BYTES,
    HALVES,
    allocate,
    compiled,
    inlined,
    load,
    load_doubles,
    log_near_one,
    splat,
    store,
    store_doubles,
)

LANES = BYTES // 8
_HALF_SHIFT = 450
_START = 2.0**_HALF_SHIFT
WHOLE_START = _START**2
LEAST, _MOST = 2.0**-400, 2.0**1020
LOG_START = math.log(WHOLE_START)
LEAST_LOG = math.log(LEAST) - LOG_START
_LN_2 = np.float32(math.log(2))
_ROOT_HALF_BITS, _ONE_BITS, _LEAST_BITS, _MOST_BITS = (
    np.array([math.sqrt(0.5), 1, LEAST, _MOST]).view(np.int32)[1::2].tolist()
)
_SINGLE_ONE_BITS = int(np.float32(1).view(np.int32))
_TILE = 128  # Of heard words. It stays in the cache while it is transposed.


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
        weight, left = load(table, at + row * stride), load(stack, left_at + row)
        up = weight * up + weight * (left + diagonal)  # One FMA between a row and the next.
        store(stack, left_at + rows + row, up)
        diagonal = left


@inlined
def _three_columns(
    stack: np.ndarray,
    depth: int,
    rows: int,
    table: np.ndarray,
    at: int,
    stride: int,
    tails: np.ndarray,
    tail_at: int,
) -> Any:
    """As `_column`, for a phone's three states. The first two never leave the registers.

    Return the dot product of the third with an ending, which costs next to nothing on the way.
    """
    left_at, apart = (depth + 1) * rows, stride * rows
    first = second = third = total = splat(0.0)
    diagonal = splat(0.0 if depth else _START)
    for row in range(rows):
        here, left = at + row * stride, load(stack, left_at + row)
        new_first = load(table, here) * (first + (left + diagonal))
        new_second = load(table, here + apart) * (second + (first + new_first))
        third = load(table, here + 2 * apart) * (third + (second + new_second))
        store(stack, left_at + 3 * rows + row, third)
        first, second, diagonal = new_first, new_second, left
        total = total + third * load_doubles(tails, tail_at + row)
    return total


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
        value = load(table, at + row) * (left + load(skips, row) * two_above + above)
        store(stack, left_at + rows + row, value)
        two_above, above = above, left + value


@compiled
def _walk_endings(
    endings: Trie, step: int, table: np.ndarray, rows: int, stack: np.ndarray, tails: np.ndarray
) -> None:
    """Write into `tails` the weight of going on from each row through each ending."""
    node = 0
    for ending, length in enumerate(endings.lengths):
        for depth in range(endings.shared[ending], length, step):
            at = (endings.states[node] + 1) * rows - 1
            if step == 3:
                _three_columns(stack, depth, rows, table, at, -1, tails, 0)
            else:
                _column(stack, depth, rows, table, at, -1)
            node += step
        below = splat(0.0)  # A beginning goes on in its own row, or in the next.
        for row in range(rows):
            here = load(stack, (length + 1) * rows + row)
            store_doubles(tails, (ending + 1) * rows - 1 - row, here + below)
            below = here


@compiled
def _walk_beginnings(
    heard: Heard,
    ctc: bool,
    step: int,
    table: np.ndarray,
    skips: np.ndarray,
    rows: int,
    stack: np.ndarray,
    tails: np.ndarray,
    results: np.ndarray,
) -> None:
    """Write each heard word's G into `results`."""
    states, heard_skips, shared, lengths = heard.beginnings
    node = np.uint64(0)
    for word in range(len(lengths)):
        length, ending, total = lengths[word], heard.ending_of[word], splat(0.0)
        last, tail_at = (length + 1) * rows, max(ending, 0) * rows
        depth = shared[word]
        while depth < length:
            at = states[node] * rows
            if ctc:
                _column_with_skips(stack, depth, rows, table, at, heard_skips[node], skips)
            elif step == 3:
                total = _three_columns(stack, depth, rows, table, at, 1, tails, tail_at)
            else:
                _column(stack, depth, rows, table, at, 1)
            node += np.uint64(step)
            depth += step
        if ending < 0:
            total = load(stack, last + rows - 1) * splat(_START)
        elif step == 1 or shared[word] == length:
            other = splat(0.0)  # Two sums, so that neither waits for itself.
            for row in range(rows):
                term = load(stack, last + row) * load_doubles(tails, tail_at + row)
                total, other = other, total + term
            total = total + other
        store_doubles(results, heard.column_of[word], total)


@inlined
def shifted_log(value: float) -> float:
    """Return log(value) less the starting shift."""
    return -np.inf if value < LEAST else math.log(value) - LOG_START if value <= _MOST else np.nan


@inlined
def _log_of_half(upper: np.int32) -> np.float32:
    """As `shifted_log` to 1e-6, from a value's upper 32 bits, in a form that LLVM vectorises."""
    exponent = np.int32(upper - _ROOT_HALF_BITS) >> 20
    bits = np.int32(((upper - (exponent << 20) - _ONE_BITS) << 3) + _SINGLE_ONE_BITS)
    log = log_near_one(np.int32(bits).view(np.float32))
    log += np.float32(np.int32(exponent - 2 * _HALF_SHIFT)) * _LN_2
    log = log if np.uint32(upper) <= _MOST_BITS else np.float32(np.nan)
    return np.float32(-np.inf) if np.uint32(upper) < _LEAST_BITS else log


@compiled
def _write_logs(
    values: np.ndarray,
    words: np.ndarray,
    spoken: np.ndarray,
    heard: np.ndarray,
    out: np.ndarray,
    column: int,
) -> None:
    """Write each lane's logarithms, with both words' offsets, into its word's row of `out`."""
    logs, halved = np.empty(_TILE * LANES, out.dtype), values.itemsize == 4
    for first in range(0, len(heard), _TILE):
        tile, offsets = values[first * LANES :], heard[first : first + _TILE]
        if halved:
            for at in range(len(offsets) * LANES):
                logs[at] = _log_of_half(np.int32(tile[at]))
        else:
            for at in range(len(offsets) * LANES):
                logs[at] = shifted_log(tile[at])
        for lane in range(LANES):
            word = words[HALVES[lane] if halved else lane]
            target, offset = out[word, column + first :], spoken[word]
            for at in range(len(offsets)):
                target[at] = logs[at * LANES + lane] + offsets[at] + offset


@compiled
def solve(
    weights: np.ndarray,
    spoken: Spoken,
    groups: np.ndarray,
    heard: Heard,
    ctc: bool,
    step: int,
    kept: np.dtype,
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
    kept
        How endings and results are held: float64, or int32 for the six digits that float32 needs.
    """
    beginnings, endings = heard.beginnings, heard.endings
    words, heard_states = len(heard.column_of), weights.shape[1]
    most = spoken.lengths[groups[:, 0]].max()
    table, skips = allocate(heard_states * most, np.float64), allocate(most, np.float64)
    stack = allocate((beginnings.lengths.max() + endings.lengths.max() + 2) * most, np.float64)
    tails, results = allocate(len(endings.lengths) * most, kept), allocate(words, kept)
    offsets = spoken.offsets.astype(out.dtype), heard.offsets.astype(out.dtype)
    for group in groups:
        rows = spoken.lengths[group[0]]
        stack[: 2 * rows * LANES] = 0
        for row in range(rows):
            for lane, word in enumerate(group):
                skips[row * LANES + lane] = spoken.skips[word, row]
                of_state = weights[spoken.states[word, row]]
                for state in range(heard_states):
                    table[(state * rows + row) * LANES + lane] = of_state[state]

        _walk_endings(endings, step, table, rows, stack, tails)
        _walk_beginnings(heard, ctc, step, table, skips, rows, stack, tails, results)
        _write_logs(results, group, *offsets, out, column)
