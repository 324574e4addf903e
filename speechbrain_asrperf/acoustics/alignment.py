"""Forced alignment of frame scores with a transcript, for HMM and CTC models alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.language.lexicon import Pronunciation

_START = -1
_MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Alignment:
    """For each frame: its state, and a number that changes with each new phone or pause."""

    states: np.ndarray
    segments: np.ndarray


class _Graph:
    """Nodes in an order that every arc follows. Each is a state, and has a self-loop."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.states: list[int] = []
        self.segments: list[int] = []
        self.sources: list[list[int]] = []

    def phone(self, name: str, after: list[int]) -> list[int]:
        """Add a phone that may follow any of the nodes `after`, and return its last node."""
        topology, first = self.topology, self.topology.index[name] * self.topology.states
        if topology.blank is not None and name != topology.blank:
            unlike = [node for node in after if node == _START or self.states[node] != first]
            after = unlike + self.phone(topology.blank, after)
        segment = len(self.states)
        for state in range(first, first + topology.states):
            self.states.append(state)
            self.segments.append(segment)
            self.sources.append(after)
            after = [len(self.states) - 1]
        return after

    def chain(self, phones: Pronunciation, after: list[int]) -> list[int]:
        for name in phones:
            after = self.phone(name, after)
        return after

    def optional(self, name: str | None, after: list[int]) -> list[int]:
        return after if name is None else after + self.phone(name, after)


def align(
    scores: np.ndarray,
    topology: Topology,
    words: Sequence[Sequence[Pronunciation]],
    separator: Pronunciation = (),
) -> Alignment | None:
    """Return the best path, or None if there is none or the utterance is far too long.

    Parameters
    ----------
    scores
        Log-likelihoods or log-posteriors ``(frames, states)``.
    words
        The pronunciations of each word of the transcript.
    separator
        The phones between two words. One after the last word is optional.
    """
    graph, ends = _Graph(topology), [_START]
    for number, variants in enumerate(words):
        ends = graph.optional(topology.silence, graph.chain(separator if number else (), ends))
        ends = [node for phones in variants for node in graph.chain(phones, ends)]
    ends = graph.optional(topology.pause, ends + graph.chain(separator, ends) * bool(separator))
    if not words or not 0 < len(scores) * len(graph.states) <= _MAX_CELLS:
        return None
    states = np.array(graph.states)
    offsets = np.cumsum([0, *map(len, graph.sources)])
    scores = np.ascontiguousarray(scores, np.float32)
    path = _best_path(scores, states, np.concatenate(graph.sources), offsets, np.array(ends))
    return Alignment(states[path], np.array(graph.segments)[path]) if len(path) else None


@numba.njit(cache=True)
def _best_path(
    scores: np.ndarray,
    states: np.ndarray,
    sources: np.ndarray,
    offsets: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    frames, nodes = len(scores), len(states)
    best = np.full(nodes + 1, -np.inf)
    best[_START] = 0.0
    came_from = np.empty((frames, nodes), np.int32)
    for frame in range(frames):
        for node in range(
            nodes - 1, -1, -1
        ):  # Backwards, so that sources still hold the last frame.
            source = node
            for arc in range(offsets[node], offsets[node + 1]):
                if best[sources[arc]] > best[source]:
                    source = sources[arc]
            came_from[frame, node] = source
            best[node] = best[source] + scores[frame, states[node]]
        best[_START] = -np.inf
    node = ends[0]
    for end in ends:
        if best[end] > best[node]:
            node = end
    path = np.empty(frames if best[node] > -np.inf else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = node
        node = came_from[frame, node]
    return path
