"""The CPU kernel: one spoken word in each SIMD lane, against a trie of heard words.

Dividing F[i, j] by the ratio of step to stay of every state up to i and j leaves

    G[i, j] = T[i, j] · (G[i−1, j−1] + G[i−1, j] + G[i, j−1]),    T = κ·s·s / (1 − κ·s·s),

three operations a cell. A column is kept as the sums G[i−1, j] + G[i, j], which the next one needs.
Heard words that start alike share their first columns. The recurrence is the same backwards, so
words that end alike share their last columns too, and the two halves meet in a dot product.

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
    prefetch_doubles,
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
_AHEAD = 2  # Endings outgrow the cache, so they are fetched this many steps before their use.
IDLE = _AHEAD + 1
_TILE = 128  # Of heard words. It stays in the cache while it is transposed.


class Heard(NamedTuple):
    """Heard words, each cut into a beginning that may be empty, and an ending.

    Both tries are flat lists of nodes, depth first. A depth is a number of states. `beginnings` and
    `joins` end with `IDLE` rows that change nothing.
    """

    beginnings: np.ndarray
    """Rows of depth and first state, and then the depth of the cut, the ending and the output
    position of a word that is joined on the way, which costs next to nothing."""
    skips: np.ndarray
    """Beside those, the weight of the arc that jumps over the state before."""
    endings: np.ndarray
    """Rows of depth from the end, and first state. None if skip arcs would cross a cut."""
    joins: np.ndarray
    """The other words: rows of the nodes to solve first, depth, ending and output position."""
    offsets: np.ndarray
    """By position in the output, the word's share of log ξ − log G."""


class Spoken(NamedTuple):
    """Spoken words ``(words, states)``, with `skips` and `offsets` as for heard ones."""

    states: np.ndarray
    skips: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray


@inlined
def _cell(weight: Any, up: Any, left: Any) -> tuple[Any, Any]:
    """Return a cell's G, and its sum with the one above."""
    value = weight * (up + left)
    return value, value + up


@inlined
def _dot(
    stack: np.ndarray, at: int, rows: int, tails: np.ndarray, tail_at: int, coming_at: int
) -> Any:
    total = other = splat(0.0)  # Two sums, so that neither waits for itself.
    for row in range(rows):
        total, other = other, total + load(stack, at + row) * load_doubles(tails, tail_at + row)
        prefetch_doubles(tails, coming_at + row)
    return total + other


@compiled
def _walk_endings(
    nodes: np.ndarray, step: int, table: np.ndarray, rows: int, stack: np.ndarray, tails: np.ndarray
) -> None:
    """Write into `tails` the weight of entering each ending in each row, and going through it."""
    for node in range(len(nodes)):
        left_at, at = nodes[node, 0] * rows, (nodes[node, 1] + step) * rows - 1
        first = second = third = splat(0.0)
        for row in range(rows):
            sums = load(stack, left_at + row)
            if step == 3:
                first, sums = _cell(load(table, at - row), first, sums)
                second, sums = _cell(load(table, at - rows - row), second, sums)
            third, sums = _cell(load(table, at - (step - 1) * rows - row), third, sums)
            store(stack, left_at + step * rows + row, sums)
            store_doubles(tails, (node + 1) * rows - 1 - row, third)
            prefetch_doubles(tails, (node + _AHEAD) * rows + row)


@compiled
def _walk_beginnings(
    heard: Heard,
    step: int,
    table: np.ndarray,
    rows: int,
    stack: np.ndarray,
    tails: np.ndarray,
    results: np.ndarray,
) -> None:
    """Write each heard word's G into `results`. Of three states, two stay in the registers."""
    nodes, joins, join = heard.beginnings, heard.joins, 0
    for node in range(len(nodes) - _AHEAD):
        while joins[join, 0] == node:
            tail_at, coming_at = joins[join, 2] * rows, joins[join + _AHEAD, 2] * rows
            total = _dot(stack, joins[join, 1] * rows, rows, tails, tail_at, coming_at)
            store_doubles(results, joins[join, 3], total)
            join += 1
        left_at, at = nodes[node, 0] * rows, nodes[node, 1] * rows
        cut_at, tail_at = nodes[node, 2] * rows, nodes[node, 3] * rows
        coming_at = nodes[node + _AHEAD, 3] * rows
        first = second = third = total = splat(0.0)
        for row in range(rows):
            total = total + load(stack, cut_at + row) * load_doubles(tails, tail_at + row)
            sums = load(stack, left_at + row)
            if step == 3:
                first, sums = _cell(load(table, at + row), first, sums)
                second, sums = _cell(load(table, at + rows + row), second, sums)
            third, sums = _cell(load(table, at + (step - 1) * rows + row), third, sums)
            store(stack, left_at + step * rows + row, sums)
            prefetch_doubles(tails, coming_at + row)
        store_doubles(results, nodes[node, 4], total)


@compiled
def _walk_with_skips(
    heard: Heard,
    table: np.ndarray,
    skips: np.ndarray,
    rows: int,
    stack: np.ndarray,
    results: np.ndarray,
) -> None:
    """As `_walk_beginnings`, for whole words. The stack holds G, after two columns of zeros."""
    nodes, joins, join = heard.beginnings, heard.joins, 0
    for node in range(len(nodes) - IDLE):
        left_at, at = (nodes[node, 0] + 1) * rows, nodes[node, 1] * rows
        heard_skip, value = splat(heard.skips[node]), splat(0.0)
        two_above, above = splat(0.0), splat(0.0 if nodes[node, 0] else _START)
        for row in range(rows):
            left = load(stack, left_at + row) + heard_skip * load(stack, left_at - rows + row)
            value = load(table, at + row) * (left + load(skips, row) * two_above + above)
            store(stack, left_at + rows + row, value)
            two_above, above = above, left + value
        while joins[join, 0] == node + 1:
            store_doubles(results, joins[join, 3], value * splat(_START))
            join += 1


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
    endings, words, heard_states = heard.endings, len(heard.offsets), weights.shape[1]
    deepest = np.append(heard.beginnings[:, 0], endings[:, 0]).max() + step
    most = spoken.lengths[groups[:, 0]].max()
    table, skips = allocate(heard_states * most, np.float64), allocate(most, np.float64)
    stack = allocate((deepest + 2) * most, np.float64)
    tails, results = allocate(len(endings) * most, kept), allocate(words + 1, kept)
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

        if len(endings):
            store(stack, 0, splat(_START))
            _walk_endings(endings, step, table, rows, stack, tails)
            _walk_beginnings(heard, step, table, rows, stack, tails, results)
        else:
            _walk_with_skips(heard, table, skips, rows, stack, results)
        _write_logs(results, group, *offsets, out, column)
