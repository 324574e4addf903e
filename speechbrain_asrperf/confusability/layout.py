"""Laying words out for the kernels."""

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.chains import NEVER, Chains
from speechbrain_asrperf.confusability.kernel import IDLE, LANES, Heard, Spoken
from speechbrain_asrperf.confusability.trie import Trie, build_trie, node_numbers
from speechbrain_asrperf.simd import compiled

_ENDING_COST = 1.9  # Of a column, against one of a beginning. Endings must be stored and read back.
_ROUNDS = 3


def loop_weights(model: PhoneModel, heard: np.ndarray | slice = np.s_[:]) -> torch.Tensor:
    """Return the kernels' T in float64, for all spoken states and the `heard` ones."""
    stay = model.stay.detach().flatten()
    loop = model.log_kappa.detach()[:, heard].double().exp() * stay[:, None] * stay[heard]
    return loop / (1 - loop)


def folded_arcs(chains: Chains) -> tuple[torch.Tensor, torch.Tensor]:
    """Fold a chain's transitions into a weight for each skip arc, and one offset."""
    inside = torch.arange(chains.states.shape[1]).to(chains.lengths) < chains.lengths[:, None]
    offsets = (chains.step - chains.stay).where(inside, 0).sum(1) + chains.leave
    if chains.skip.max() <= NEVER:
        return torch.zeros_like(chains.skip), offsets
    return (chains.skip - chains.step + (chains.stay - chains.step).roll(1, 1)).exp(), offsets


def lay_out_spoken(chains: Chains) -> Spoken:
    """Return words as the kernels take spoken ones."""
    skips, offsets = folded_arcs(chains)
    return Spoken(
        *(x.contiguous().numpy() for x in (chains.states, skips, chains.lengths, offsets))
    )


def lane_groups(lengths: np.ndarray, lanes: int = LANES) -> np.ndarray:
    """Share words into groups of `lanes` with one length. A short group repeats its last word."""
    alike = (np.flatnonzero(lengths == length) for length in np.unique(lengths))
    padded = [np.pad(words, (0, -len(words) % lanes), "edge") for words in alike]
    return np.concatenate(padded).reshape(-1, lanes)


def lay_out_heard(model: PhoneModel, chains: Chains) -> tuple[np.ndarray, Heard]:
    """Return the kernel's weights T, for just the states that the words use, and the words."""
    states, skips, lengths, offsets = lay_out_spoken(chains)
    step = step_of(model)
    states, lengths = states[:, ::step], lengths // step
    used = (np.flatnonzero(np.bincount(states.ravel()))[:, None] + np.arange(step)).ravel()
    renumber = np.zeros(used[-1] + 1, np.int16)
    renumber[used] = np.arange(len(used))
    states = renumber[states]

    cut, ending, endings = 0 * lengths, 0 * lengths, np.empty((0, 2), np.uint32)
    if model.blank is None:
        backwards = np.take_along_axis(states, lengths[:, None] - 1 - np.arange(states.shape[1]), 1)
        trie, order = build_trie(backwards, cut := _cuts(states, backwards, lengths))
        endings, ending[order] = _nodes(trie, step), _last_nodes(trie)
    trie, order = build_trie(states, lengths - cut, skips)
    after = _last_nodes(trie) + 1
    joins = np.column_stack([after, step * trie.lengths, ending[order], order]).astype(np.int32)
    beginnings = np.pad(_nodes(trie, step), ((0, IDLE), (0, 3)))
    beginnings[:, 4] = len(order)  # A spare position.
    if model.blank is None:
        joins = _join_on_the_way(beginnings[:-IDLE], joins)
    joins = np.pad(joins, ((0, IDLE), (0, 0)), constant_values=-1)
    weights = loop_weights(model, used).contiguous().numpy()
    return weights, Heard(beginnings, trie.skips, endings, joins, offsets)


def step_of(model: PhoneModel) -> int:
    """Return how many states make a node of the kernel's tries."""
    return 1 if model.topology.states % 3 else 3


def _cuts(forwards: np.ndarray, backwards: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the lengths of endings that leave few nodes in the two tries.

    Each piece of a word is solved at its node in the one trie or in the other. It leans to the node
    that more pieces lean to. For English, that comes within 3% of the fewest nodes possible.
    """
    words, at = np.nonzero(np.arange(forwards.shape[1]) < lengths[:, None])
    front = node_numbers(forwards, lengths)[words, at]
    back = node_numbers(backwards, lengths)[words, lengths[words] - 1 - at]
    leaning = np.full(len(words), 0.5)
    for _ in range(_ROUNDS):
        pull = np.bincount(back, leaning)[back]
        leaning = pull / (pull + _ENDING_COST * np.bincount(front, 1 - leaning)[front])
    return np.bincount(words, leaning > 0.5).astype(np.int64).clip(min=1)


@compiled
def _join_on_the_way(nodes: np.ndarray, joins: np.ndarray) -> np.ndarray:
    """Give each node a join whose column is in the stack before it. Return the joins that are left.

    A join waits for a free node until its column is about to be overwritten.
    """
    waiting, rest = np.empty_like(joins), np.empty_like(joins)
    top = taken = count = 0
    for done in range(len(nodes) + 1):
        while taken < len(joins) and joins[taken, 0] == done:
            waiting[top] = joins[taken]
            top, taken = top + 1, taken + 1
        if top and done < len(nodes):
            top -= 1
            nodes[done, 2:] = waiting[top, 1:]
        while top and (done == len(nodes) or waiting[top - 1, 1] > nodes[done, 0]):
            top -= 1
            rest[count], rest[count, 0] = waiting[top], done
            count += 1
    return rest[:count]


def _nodes(trie: Trie, step: int) -> np.ndarray:
    """Return each node's depth and first state."""
    shifts = trie.lengths - 1 - _last_nodes(trie)
    depths = np.arange(len(trie.states)) + shifts.repeat(trie.lengths - trie.shared)
    return np.column_stack([step * depths, trie.states]).astype(np.uint32)


def _last_nodes(trie: Trie) -> np.ndarray:
    """Return the number of each sequence's last node, or −1 for an empty one."""
    return (trie.lengths - trie.shared).cumsum() - 1
