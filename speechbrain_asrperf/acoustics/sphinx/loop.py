"""A beam search of sentences, in which any word or a pause may follow any other.

Scores, lanes and clocks are those of `beam`. As in pocketsphinx's second pass, each word keeps only
the best path into it, with that path's history.
"""

import math
from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.acoustics.sphinx.beam import (
    CLOCK,
    NEVER,
    NO_ENTRY,
    WORD_BEAM,
    Utterances,
    load_frame,
    step,
)
from speechbrain_asrperf.simd import LANES, allocate, any_greater, compiled, load, splat

_BEAM = np.float32(2000)  # Wide, because a word pays for its probability as it begins.
_BEFORE, _HEARD, _FRAME, _LAST_WORD, _HISTORY = range(5)
"""The columns of a record, which is kept of each word or pause that ends within the beam."""


class Loop(NamedTuple):
    """A chain of HMMs for each pronunciation. The first nodes are the junctions into each word.

    The number after the last word's stands for a pause.
    """

    phones: np.ndarray
    steps: np.ndarray
    """Both as in a `Network`."""
    ends: np.ndarray
    """For each last node: its number, and its word."""
    leaving: np.ndarray
    entering: np.ndarray
    """After each history, the score of each word."""
    finishing: np.ndarray
    """After each history, the score of the sentence's end. A pause before that is free."""
    histories: np.ndarray
    """As in a `DenseTrigram`."""


@compiled
def _offer(scores: np.ndarray, path: float, record: int, best: np.ndarray, by: np.ndarray) -> None:
    """Let the path that made `record` go on to each word, where it is the best so far."""
    for word in range(len(scores)):
        score = scores[word] + np.float32(path)
        by[word] = np.int32(record) if score > best[word] else by[word]
        best[word] = max(best[word], score)


@compiled
def _search_group(
    scores: np.ndarray, loop: Loop, spoken: Utterances, group: np.ndarray, out: np.ndarray
) -> None:
    ends, entering, pause = loop.ends, loop.entering, loop.entering.shape[1] - 1
    lengths = spoken.starts[group + 1] - spoken.starts[group]
    paths = allocate(3 * (loop.phones[0, 0] + 1), np.float32)
    table, best = allocate(scores.shape[1], np.float32), allocate(1, np.float32)
    paths[:], best[:] = NEVER, 0
    records, count = np.empty((LANES * len(ends) + 1, 5), np.int32), 1
    records[0] = -1, pause, 0, pause, pause
    offers = np.empty((LANES, pause + 1), np.float32)
    offers[:] = entering[pause]
    came_from = np.zeros((lengths.max() + 1, LANES, pause + 1), np.int32)
    finals = np.zeros(LANES, np.int64)
    for now in range(lengths.max()):
        for word in range(pause + 1):
            for lane in range(LANES):
                paths[(3 * word + 2) * LANES + lane] = offers[lane, word] + now % CLOCK / CLOCK
        load_frame(scores, spoken, group, now, table)
        step(loop.phones, loop.steps, _BEAM, table, paths, best)
        if count + LANES * len(ends) > len(records):
            records = np.concatenate((records, records))
        offers[:], highest = NEVER, np.full(LANES, NEVER)
        least = load(best, 0) - splat(WORD_BEAM)
        for end in range(len(ends)):
            node, word = 3 * ends[end, 0] + 2, ends[end, 1]
            if not any_greater(load(paths, node) + splat(loop.leaving[end]), least):
                continue
            for lane in range(LANES):
                path = paths[node * LANES + lane] + loop.leaving[end]
                if now >= lengths[lane] or path <= best[lane] - WORD_BEAM:
                    continue
                whole = math.floor(path)
                began = now - (now - int((path - whole) * CLOCK)) % CLOCK
                before = came_from[max(began, 0), lane, word]
                last, history = records[before, _LAST_WORD], records[before, _HISTORY]
                if word != pause:
                    last, history = np.int32(word), loop.histories[last, word]
                records[count] = before, np.int32(word), np.int32(now), last, history
                _offer(entering[history], whole, count, offers[lane], came_from[now + 1, lane])
                final = whole + loop.finishing[history] - entering[history, pause] * (word == pause)
                if final > highest[lane]:
                    highest[lane], finals[lane] = final, count
                count += 1
    for lane, record in enumerate(finals):
        while record > 0:
            word, at = records[record, _HEARD], spoken.starts[group[lane]] + records[record, _FRAME]
            out[at], record = NO_ENTRY if word == pause else word, records[record, _BEFORE]


@compiled
def search(
    scores: np.ndarray, loop: Loop, spoken: Utterances, groups: np.ndarray, out: np.ndarray
) -> None:
    """Write each word that is heard in the utterances of `groups` at the frame in which it ends."""
    for group in groups:
        _search_group(scores, loop, spoken, group, out)
