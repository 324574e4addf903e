"""Sequences that start alike, sorted so that a kernel solves each beginning once."""

from typing import NamedTuple

import numpy as np


class Trie(NamedTuple):
    """Sorted state sequences, each without the beginning that it shares with the one before."""

    states: np.ndarray
    skips: np.ndarray
    """Beside each state, the weight of the arc that jumps over the state before it."""
    shared: np.ndarray
    lengths: np.ndarray


def build_trie(
    states: np.ndarray, lengths: np.ndarray, skips: np.ndarray | None = None
) -> tuple[Trie, np.ndarray]:
    """Return the trie of padded sequences, and which sequence stands at each place in it."""
    order, new, shared = _sorted(states, lengths)
    places, at = new.nonzero()
    weights = np.zeros(len(at)) if skips is None else skips[order[places], at]
    return Trie(states[order[places], at], weights, shared, lengths[order]), order


def node_numbers(states: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return, for each state of padded sequences, the number of its node in their trie."""
    order, new, _ = _sorted(states, lengths)
    numbers = np.empty(new.shape, np.int64)
    numbers[order] = np.maximum.accumulate(new.cumsum().reshape(new.shape) * new) - 1
    return numbers


def _sorted(states: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the order, the states that the sequence before lacks, and how many it shares."""
    position = np.arange(max(lengths.max(), 1))
    states = np.where(position < lengths[:, None], states[:, : len(position)], -1)
    order = np.lexsort(states.T[::-1])
    states, lengths = states[order], lengths[order]
    agreed = np.logical_and.accumulate(states[1:] == states[:-1], 1).sum(1)
    shared = np.append(0, np.minimum(agreed, lengths[1:]))
    return order, (position >= shared[:, None]) & (position < lengths[:, None]), shared
