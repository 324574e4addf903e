"""Laying words out for the kernels."""

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.chains import NEVER, Chains
from speechbrain_asrperf.confusability.kernel import LANES, Heard, Spoken, Trie

_LONGEST_ENDING = 4  # In phones.
_LEAST_SHARERS = 3
_MOST_ENDINGS = 400  # Of each length. More would push one another out of the cache.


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
    used = np.flatnonzero(np.bincount(states.ravel()))
    renumber = np.zeros(used[-1] + 1, np.int16)
    renumber[used] = np.arange(len(used))
    states = renumber[states]

    per_phone = model.topology.states
    position = lengths[:, None] - 1 - np.arange(_LONGEST_ENDING * per_phone)
    backwards = np.take_along_axis(states, position.clip(min=0), 1)
    cut, key = np.zeros((2, len(states)), np.int64)
    if model.blank is None:  # A skip arc would cross the cut.
        cut, key = _shared_endings(backwards[:, ::per_phone], lengths // per_phone)
        cut *= per_phone
    _, examples, ending = np.unique(key, return_index=True, return_inverse=True)
    endings, ending_order = build_trie(backwards[examples], cut[examples])
    beginnings, order = build_trie(states, lengths - cut, skips)
    ending_of = np.where(cut > 0, ending_order.argsort()[ending], -1)[order]
    weights = loop_weights(model, used).contiguous().numpy()
    return weights, Heard(beginnings, endings, ending_of, order, offsets)


def _shared_endings(backwards: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each word the length of its longest common ending, and a key for that ending."""
    cut, key, running = np.zeros((3, len(lengths)), np.int64)
    for length, phone in enumerate(backwards.T, 1):
        running = running * 2**15 + phone + 1
        _, which, counts = np.unique(running, return_inverse=True, return_counts=True)
        rank = (-counts).argsort(kind="stable").argsort()
        chosen = ((counts >= _LEAST_SHARERS) & (rank < _MOST_ENDINGS))[which] & (lengths > length)
        cut[chosen], key[chosen] = length, running[chosen]
    return cut, key


def build_trie(
    states: np.ndarray, lengths: np.ndarray, skips: np.ndarray | None = None
) -> tuple[Trie, np.ndarray]:
    """Return the trie of padded sequences, and which sequence stands at each place in it."""
    position = np.arange(states.shape[1])
    states = np.where(position < lengths[:, None], states, -1)
    order = np.lexsort(states.T[::-1])
    states, lengths = states[order], lengths[order]
    shared = np.zeros(len(states), np.int64)
    agreed = np.logical_and.accumulate(states[1:] == states[:-1], 1).sum(1)
    shared[1:] = np.minimum(agreed, lengths[1:])
    new = (position >= shared[:, None]) & (position < lengths[:, None])
    weights = np.zeros(new.sum()) if skips is None else skips[order][new]
    return Trie(states[new], weights, shared, lengths), order
