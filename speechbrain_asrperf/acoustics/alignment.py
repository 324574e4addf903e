"""Forced alignment of frame scores with a transcript, for HMM and CTC models alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.language.lexicon import Pronunciation

_START = -1
_MAX_CELLS = 500_000_000
_ANY_SOUND = 3.0
"""How far a frame of an unknown word scores below the best state. Chosen on the fitting side."""


@dataclass(frozen=True)
class Alignment:
    """Some of the frames that were scored: all, unless a word was unknown or this is a part.

    Attributes
    ----------
    frames
        Their numbers.
    states
        The state of each.
    segments
        A number that changes with each new phone or pause.
    words
        The place in the transcript of the last word that has begun, or −1 before the first.
    """

    frames: np.ndarray
    states: np.ndarray
    segments: np.ndarray
    words: np.ndarray

    def part(self, chosen: slice | np.ndarray) -> Alignment:
        return Alignment(*(column[chosen] for column in vars(self).values()))


class _Graph:
    """Nodes in an order that every arc follows. Each is a state, and has a self-loop."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.states: list[int] = []
        self.segments: list[int] = []
        self.sources: list[list[int]] = []
        self.words: list[tuple[int, int]] = []  # The first and the last node of each.

    def phone(self, name: str, after: list[int]) -> list[int]:
        """Add a phone that may follow any of the nodes `after`, and return its last node."""
        topology, first = self.topology, self.topology.index[name] * self.topology.states
        if topology.blank is not None and name != topology.blank:
            unlike = [node for node in after if node == _START or self.states[node] != first]
            after = unlike + self.phone(topology.blank, after)
        return self._segment(range(first, first + topology.states), after)

    def word(self, variants: Sequence[Pronunciation], after: list[int]) -> list[int]:
        """Add a word. If it has no pronunciation, it is the state that follows the model's own."""
        first = len(self.states)
        ends = [node for phones in variants for node in self.chain(phones, after)]
        if not variants:
            ends = self._segment([self.topology.size], self.optional(self.topology.blank, after))
        self.words.append((first, len(self.states) - 1))
        return ends

    def chain(self, phones: Pronunciation, after: list[int]) -> list[int]:
        for name in phones:
            after = self.phone(name, after)
        return after

    def optional(self, name: str | None, after: list[int]) -> list[int]:
        return after if name is None else after + self.phone(name, after)

    def _segment(self, states: Iterable[int], after: list[int]) -> list[int]:
        segment = len(self.states)
        for state in states:
            self.states.append(state)
            self.segments.append(segment)
            self.sources.append(after)
            after = [len(self.states) - 1]
        return after


def align(
    scores: np.ndarray,
    topology: Topology,
    words: Sequence[Sequence[Pronunciation]],
    separator: Pronunciation = (),
    excerpt: bool = False,
) -> Alignment | None:
    """Return the best path, or None if there is none or the utterance is far too long.

    Parameters
    ----------
    scores
        Log-likelihoods or log-posteriors ``(frames, states)``.
    words
        The pronunciations of each word of the transcript. One that has none may sound like
        anything, and its frames are left out.
    separator
        The phones between two words. One after the last word is optional.
    excerpt
        Whether the sound may begin and end anywhere in the words.
    """
    graph, ends = _Graph(topology), [_START]
    for number, variants in enumerate(words):
        ends = graph.optional(topology.silence, graph.chain(separator if number else (), ends))
        ends = graph.word(variants, ends)
    ends = graph.optional(topology.pause, ends + graph.chain(separator, ends) * bool(separator))
    if not words or not 0 < len(scores) * len(graph.states) <= _MAX_CELLS:
        return None
    states = np.array(graph.states)
    offsets = np.cumsum([0, *map(len, graph.sources)])
    scores = np.ascontiguousarray(scores, np.float32)
    if not all(words):
        scores = np.column_stack([scores, any_sound(scores, topology, excerpt)])
    last = np.arange(len(states)) if excerpt else np.array(ends)
    path = _best_path(scores, states, np.concatenate(graph.sources), offsets, last, excerpt)
    if not len(path):
        return None
    firsts, lasts = np.transpose(graph.words)
    if excerpt and not all(words):
        start, stop = (lasts < path[0]).sum(), (firsts <= path[-1]).sum()
        start -= start > 0 and not words[start - 1]
        stop += stop < len(words) and not words[stop]
        if not all(words[start:stop]):
            found = align(scores[:, :-1], topology, words[start:stop], separator)
            return found and replace(found, words=found.words + start)
    begun = firsts.searchsorted(path, "right") - 1
    found = Alignment(np.arange(len(path)), states[path], np.array(graph.segments)[path], begun)
    return found.part(found.states < topology.size)


def any_sound(scores: np.ndarray, topology: Topology, harsh: bool = False) -> np.ndarray:
    """Score an unknown word. Blanks inside it cost just enough to leave it those around it.

    One such word could take all of an excerpt, so that is first placed with `harsh` scores.
    """
    sound = scores.mean(1) if harsh else scores.max(1) - _ANY_SOUND
    if topology.blank is None:
        return sound
    return np.maximum(sound, scores[:, topology.index[topology.blank]] - 0.01)


@numba.njit(cache=True)
def _best_path(
    scores: np.ndarray,
    states: np.ndarray,
    sources: np.ndarray,
    offsets: np.ndarray,
    ends: np.ndarray,
    start_anywhere: bool,
) -> np.ndarray:
    frames, nodes = len(scores), len(states)
    best = np.full(nodes + 1, 0.0 if start_anywhere else -np.inf)
    best[_START] = 0.0
    came_by = np.empty((frames, nodes), np.uint16)  # A node's arcs count from 1. Its loop is 0.
    for frame in range(frames):
        for node in range(nodes - 1, -1, -1):  # So that sources still hold the last frame.
            most, taken = best[node], 0
            for arc in range(offsets[node], offsets[node + 1]):
                if best[sources[arc]] > most:
                    most, taken = best[sources[arc]], arc - offsets[node] + 1
            came_by[frame, node] = taken
            best[node] = most + scores[frame, states[node]]
        best[_START] = -np.inf
    node = ends[np.argmax(best[ends])]
    path = np.empty(frames if best[node] > -np.inf else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = node
        if came_by[frame, node]:
            node = sources[offsets[node] + came_by[frame, node] - 1]
    return path
