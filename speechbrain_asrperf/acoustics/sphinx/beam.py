"""A beam search of a word list that goes wrong where pocketsphinx's does.

Pocketsphinx misses the best path in three ways, which can cost over ten points of accuracy.

- Noise before a word lets other words run ahead, and the beam drops the right one.
- Of the entries that end in one phone, only the best may end in a frame.
- Its last pass takes any word or pause that is still within the beam in the last frame, whether or
  not the grammar ends there. It scores that one up to its best exit, and not up to the end. So it
  prefers a short word that is stretched, the first words of a phrase, or nothing.

An utterance is in each SIMD lane. Scores are whole numbers of `SCORE_UNIT`, relative to the last
frame's best. A path's fraction tells in which frame its word or pause began.
"""

import math
from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.acoustics.sphinx.parameters import SCORE_UNIT
from speechbrain_asrperf.simd import (
    LANES,
    allocate,
    any_greater,
    compiled,
    if_greater,
    load,
    maximum,
    splat,
    store,
)

START, FINISH = range(2)
NO_ENTRY = -1
CLOCK = 4096  # Frames. With scores inside the beam, a path then fits a float32 exactly.
NEVER = np.float32(-1e30)
_BEAM, WORD_BEAM = (np.float32(round(-math.log(beam) / SCORE_UNIT)) for beam in (1e-48, 7e-29))


class Network(NamedTuple):
    """A tree of three-state HMMs, whose nodes are numbered after their parents.

    Some nodes are junctions of the grammar, and have no states. Words and pauses start at those,
    and go through an exit to reach the next. Only the best path takes an exit in a frame.
    """

    phones: np.ndarray
    """For each node with states, from the last: its number, its parent's, and three columns."""
    steps: np.ndarray
    """Beside those, the score of coming from the parent."""
    ends: np.ndarray
    """For each last node of a word or pause: its number, and its exit."""
    leaving: np.ndarray
    rescored: np.ndarray
    """Beside those, what the last pass adds for pauses, if the node began at once and if not."""
    entries: np.ndarray
    """Beside those, what is heard if the search ends there. A pause at `FINISH` has none."""
    junctions: np.ndarray
    """Where each exit leads."""


class Utterances(NamedTuple):
    """Spliced words, one after another. In each frame, three columns get other scores."""

    starts: np.ndarray
    frames: np.ndarray
    columns: np.ndarray
    donors: np.ndarray
    """The columns that `columns` move towards, by `pull`, before `luck` is added."""
    pull: float
    luck: np.ndarray


@compiled
def quantise(scores: np.ndarray, stay: np.ndarray, out: np.ndarray) -> None:
    """Write log-likelihoods as scores below each frame's best, with the self-loops' `stay`."""
    unit = np.float32(1 / SCORE_UNIT)
    for frame in range(len(scores)):
        best = np.int16(-(2**15))
        for at in range(len(stay)):
            out[frame, at] = np.int16(scores[frame, at] * unit)
            best = max(best, out[frame, at])
        for at in range(len(stay)):
            out[frame, at] += stay[at] - best


@compiled
def load_frame(
    scores: np.ndarray, spoken: Utterances, group: np.ndarray, now: int, table: np.ndarray
) -> None:
    """Put the scores of each utterance's frame `now` into its lane."""
    for lane, utterance in enumerate(group):
        at = min(spoken.starts[utterance] + now, spoken.starts[utterance + 1] - 1)
        frame = spoken.frames[at]
        for column in range(scores.shape[1]):
            table[np.uint64(column * LANES + lane)] = scores[frame, column]
        for state, column in enumerate(spoken.columns[at]):
            gap = scores[frame, spoken.donors[frame, state]] - scores[frame, column]
            moved = scores[frame, column] + round(spoken.pull * gap) + spoken.luck[at]
            table[column * LANES + lane] = moved


@compiled
def step(
    phones: np.ndarray,
    steps: np.ndarray,
    beam: np.float32,
    table: np.ndarray,
    paths: np.ndarray,
    best: np.ndarray,
) -> None:
    """Take all paths through a frame. `best` holds the whole part of the best one."""
    shift, never = load(best, 0), splat(NEVER)
    least, top = shift - splat(beam), never
    for at in range(len(phones)):
        node, parent = 3 * phones[at, 0], 3 * phones[at, 1]
        first, second, third = load(paths, node), load(paths, node + 1), load(paths, node + 2)
        new = load(paths, parent + 2) + splat(steps[at])
        first, second, third = maximum(first, new), maximum(second, first), maximum(third, second)
        rise = if_greater(maximum(first, third), least, splat(np.float32(0)), never) - shift
        first = first + (rise + load(table, phones[at, 2]))
        second = second + (rise + load(table, phones[at, 3]))
        third = third + (rise + load(table, phones[at, 4]))
        store(paths, node, first)
        store(paths, node + 1, second)
        store(paths, node + 2, third)
        top = maximum(top, maximum(maximum(first, second), third))
    store(best, 0, top)
    for lane in range(LANES):
        best[lane] = max(np.floor(best[lane]), -CLOCK)


@compiled
def _take_exits(
    network: Network, paths: np.ndarray, best: np.ndarray, taken: np.ndarray, takers: np.ndarray
) -> None:
    """Find the best path through each exit, and the end that it comes from: −1 if there is none."""
    ends, leaving, least = network.ends, network.leaving, load(best, 0) - splat(WORD_BEAM)
    for number, junction in enumerate(network.junctions):
        store(taken, number, least)
        store(takers, number, splat(np.float32(-1)))
        store(paths, 3 * junction + 2, splat(NEVER))
    for end in range(len(ends)):
        path, number = load(paths, 3 * ends[end, 0] + 2) + splat(leaving[end]), ends[end, 1]
        rival = load(taken, number)
        store(takers, number, if_greater(path, rival, splat(np.float32(end)), load(takers, number)))
        store(taken, number, maximum(path, rival))


class _Ends(NamedTuple):
    """What the last pass needs to know of the words and pauses that ended, in each lane."""

    totals: np.ndarray
    """The best path's score so far, which the others are relative to."""
    peaks: np.ndarray
    began: np.ndarray
    """For each end, its best exit since the frame in which that path began, and that frame."""
    before_pause: np.ndarray
    """By the frame in which the last pause began, the entry before it."""
    highest: np.ndarray
    heard: np.ndarray
    finished: np.ndarray


@compiled
def _leave(
    network: Network,
    paths: np.ndarray,
    taken: np.ndarray,
    takers: np.ndarray,
    seen: _Ends,
    now: int,
    lengths: np.ndarray,
) -> None:
    """Lead the paths that took an exit on to its junction, and note them for the last pass."""
    totals, peaks, peaks_began, before_pause, highest, heard, finished = seen
    entries, rescored, following = network.entries, network.rescored, (now + 1) % CLOCK
    for number, junction in enumerate(network.junctions):
        if not any_greater(load(takers, number), splat(np.float32(-1))):
            continue
        for lane in range(LANES):
            end, path = int(takers[number * LANES + lane]), taken[number * LANES + lane]
            if end < 0:
                continue
            whole, onward = math.floor(path), (3 * junction + 2) * LANES + lane
            began, entry = int((path - whole) * CLOCK), entries[end]
            if junction == FINISH and entry == NO_ENTRY:
                entry = before_pause[began, lane]
            if whole > paths[onward]:
                paths[onward] = whole + following / CLOCK
                if junction == FINISH:
                    before_pause[following, lane] = entry
            if peaks_began[end, lane] != began or totals[lane] + whole > peaks[end, lane]:
                peaks[end, lane], peaks_began[end, lane] = totals[lane] + whole, began
            if now != lengths[lane] - 1:
                continue
            finished[lane] |= junction == FINISH
            score = peaks[end, lane] + rescored[end, 1 if began else 0]
            if score > highest[lane]:
                heard[lane], highest[lane] = entry, score


@compiled
def search(
    scores: np.ndarray, network: Network, spoken: Utterances, groups: np.ndarray, out: np.ndarray
) -> None:
    """Write the entry that is heard in each utterance of `groups`, which is ``(groups, LANES)``."""
    exits, ends = len(network.junctions), len(network.ends)
    paths = allocate(3 * (network.phones[0, 0] + 1), np.float32)
    table, best = allocate(scores.shape[1], np.float32), allocate(1, np.float32)
    taken, takers = allocate(exits, np.float32), allocate(exits, np.float32)
    for group in groups:
        lengths = spoken.starts[group + 1] - spoken.starts[group]
        paths[:], best[:] = NEVER, 0
        store(paths, 3 * START + 2, splat(np.float32(0)))
        seen = _Ends(
            np.zeros(LANES, np.int64),
            np.zeros((ends, LANES), np.int32),
            np.full((ends, LANES), -1, np.int32),
            np.zeros((CLOCK, LANES), np.int32),
            np.full(LANES, -np.inf),
            np.full(LANES, NO_ENTRY),
            np.zeros(LANES, np.bool_),
        )
        for now in range(lengths.max()):
            for lane in range(LANES):
                seen.totals[lane] += np.int64(best[lane])
            load_frame(scores, spoken, group, now, table)
            step(network.phones, network.steps, _BEAM, table, paths, best)
            _take_exits(network, paths, best, taken, takers)
            _leave(network, paths, taken, takers, seen, now, lengths)
        out[group] = np.where(seen.finished, seen.heard, NO_ENTRY)
