"""The words that each stretch of a string of phones could be heard as.

A stretch starts in each SIMD lane, and meets a trie of the words, with the recurrence of `edit`.
Only a band of five lengths around a word's own is kept, so a column fits in registers.
"""

from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.confusability.chains import Pronunciations
from speechbrain_asrperf.confusability.edit import Words, numbered, pairing_gains, replace_least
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
)

_SLACK = 2
_BAND = 2 * _SLACK + 1
_NEVER = np.float32(-1e30)


class Matches(NamedTuple):
    """The phones from `starts` to before `stops`, heard as `words`, at an edit distance `costs`."""

    starts: np.ndarray
    stops: np.ndarray
    words: np.ndarray
    costs: np.ndarray


def best_matches(
    costs: EditCosts,
    phones: np.ndarray,
    heard: Pronunciations,
    priors: np.ndarray,
    credit: float,
    count: int,
) -> Matches:
    """Find, for each of the numbered `phones`, the `count` best matches that start there.

    A match's merit is its word's prior, plus `credit` for each phone that it explains, less its
    cost. No stretch includes a phone of −1, and the last must be one.
    """
    words = numbered(costs, heard, costs.insertion)
    trie, order = build_trie(words.phones, words.lengths)
    place, breaks = np.arange(len(phones)), np.flatnonzero(phones < 0)
    room = breaks[np.searchsorted(breaks, place)] - place
    spoken = Words(phones, room, np.float32(credit) - costs.deletion[phones])
    offsets, gains = (words.offsets + priors)[order].astype(np.float32), pairing_gains(costs)
    groups = np.arange(0, len(phones), LANES)
    merits = np.full((len(groups) * LANES, count), _NEVER / 2)
    names = np.full(merits.shape, -1, np.int64)
    in_threads(lambda share: _match(gains, spoken, share, trie, offsets, merits, names), groups)
    starts, ranks = (names >= 0).nonzero()
    places, band = np.divmod(names[starts, ranks], _BAND)
    found, lengths = order[places], trie.lengths[places] + band - _SLACK
    spent = priors[found] + credit * lengths - merits[starts, ranks]
    return Matches(starts, starts + lengths, found, spent.clip(min=0))


@compiled
def _lay_out(
    gains: np.ndarray, spoken: Words, first: int, rows: int, table: np.ndarray, own: np.ndarray
) -> None:
    """Give each length of stretch, from 1 − `_SLACK`, a row: its last phone's gains, its offset."""
    table[:], own[:] = _NEVER, _NEVER
    for start in range(first, min(first + LANES, len(spoken.phones))):
        total = np.float32(0)
        for at in range(min(spoken.lengths[start], rows - _SLACK)):
            total += spoken.offsets[start + at]
            cell = (at + _SLACK) * LANES + start - first
            own[cell] = total
            for phone, gain in enumerate(gains[spoken.phones[start + at]]):
                table[phone * rows * LANES + cell] = gain


@compiled
def _match(
    gains: np.ndarray,
    spoken: Words,
    groups: np.ndarray,
    heard: Trie,
    offsets: np.ndarray,
    merits: np.ndarray,
    names: np.ndarray,
) -> None:
    rows = heard.lengths.max() + _BAND - 1
    table, own = allocate(len(gains) * rows, np.float32), allocate(rows, np.float32)
    stack = allocate((rows + 1) * _BAND, np.float32)
    least, score = allocate(1, np.float32), allocate(1, np.float32)
    stack[:] = 0
    for first in groups:
        _lay_out(gains, spoken, first, rows, table, own)
        least[:], node = _NEVER / 2, 0
        for word, length in enumerate(heard.lengths):
            at = heard.shared[word] * _BAND
            a, b, c = load(stack, at), load(stack, at + 1), load(stack, at + 2)
            d, e = load(stack, at + 3), load(stack, at + 4)
            for depth in range(heard.shared[word], length):
                row, at = heard.states[node] * rows + depth, at + _BAND
                a = maximum(b, a + load(table, row))
                b = maximum(a, maximum(c, b + load(table, row + 1)))
                c = maximum(b, maximum(d, c + load(table, row + 2)))
                d = maximum(c, maximum(e, d + load(table, row + 3)))
                e = maximum(d, e + load(table, row + 4))
                for band, column in enumerate((a, b, c, d, e)):
                    store(stack, at + band, column)
                node += 1
            row, offset = length - 1, splat(offsets[word])
            best = maximum(a + load(own, row), b + load(own, row + 1))
            best = maximum(best, maximum(c + load(own, row + 2), d + load(own, row + 3)))
            if not any_greater(maximum(best, e + load(own, row + 4)) + offset, load(least, 0)):
                continue
            for band in range(_BAND):
                merit = load(stack, at + band) + load(own, row + band) + offset
                if any_greater(merit, load(least, 0)):
                    store(score, 0, merit)
                    for lane in range(LANES):
                        if score[lane] > least[lane]:
                            start, name = first + lane, word * _BAND + band
                            replace_least(merits, start, names, start, score[lane], name)
                            least[lane] = merits[start, 0]
