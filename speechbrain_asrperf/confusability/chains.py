"""Pronunciations as left-to-right chains of states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.errors import InputError

Pronunciations = Sequence[Sequence[str]]
MAX_PHONES = 400
NEVER = -1e30
"""The logarithm of zero. Unlike −∞ it leaves gradients finite."""


@dataclass(frozen=True)
class Chains:
    """Word HMMs, padded to ``(words, states)``. Transitions are natural logs in float64.

    Attributes
    ----------
    states
        Indices into the phone model's states; 0 past the end of a word.
    stay, step, skip
        The arcs into each position: from itself, from the one before, and from two before.
    leave
        ``(words,)``: the arc out of the last position.
    """

    states: torch.Tensor
    lengths: torch.Tensor
    stay: torch.Tensor
    step: torch.Tensor
    skip: torch.Tensor
    leave: torch.Tensor

    def __getitem__(self, chosen: torch.Tensor) -> Chains:
        lengths = self.lengths[chosen]
        width = int(lengths.max())
        states, *arcs = (x[chosen, :width] for x in (self.states, self.stay, self.step, self.skip))
        return Chains(states, lengths, arcs[0], arcs[1], arcs[2], self.leave[chosen])


def number_phones(
    topology: Topology, pronunciations: Pronunciations
) -> tuple[np.ndarray, np.ndarray]:
    """Return the phones' numbers ``(words, phones)``, padded with 0, and the words' lengths."""
    for phones in pronunciations:
        if isinstance(phones, str) or not phones:
            raise InputError(f"a pronunciation is a non-empty sequence of phones, not {phones!r}")
    counts = np.fromiter(map(len, pronunciations), np.int64, len(pronunciations))
    longest = pronunciations[int(counts.argmax())]
    margins = 2 * (longest[0] == longest[-1] == topology.blank)
    if (count := len(longest) - margins) > MAX_PHONES:
        raise InputError(f"an entry has {count} phones; the limit is {MAX_PHONES}")
    padded = np.zeros((len(counts), counts.max()), np.int64)
    numbers = topology.numbers(chain.from_iterable(pronunciations))
    padded[np.arange(counts.max()) < counts[:, None]] = numbers
    return padded, counts


def string_chains(model: PhoneModel, pronunciations: Pronunciations) -> Chains:
    """String phone HMMs into words, with a CTC model's blank between the phones."""
    topology, device = model.topology, model.stay.device
    phones, lengths = (
        torch.from_numpy(x).to(device) for x in number_phones(topology, pronunciations)
    )

    if topology.blank is None:
        inner = torch.arange(topology.states, device=device)
        states = (phones[..., None] * topology.states + inner).flatten(1)
        lengths = lengths * topology.states
    else:
        blanks = torch.full_like(phones, topology.index[topology.blank])
        states, lengths = torch.stack([phones, blanks], -1).flatten(1)[:, :-1], 2 * lengths - 1

    stay = model.stay.flatten()
    go = (-stay).log1p()[states]
    step = torch.nn.functional.pad(go[:, :-1], (1, 0))
    skip = torch.full_like(step, NEVER)
    if topology.blank is not None and model.skip:
        optional = phones[:, 1:] != phones[:, :-1]
        skip[:, 2::2] = torch.where(optional, step[:, 1::2] + np.log(model.skip), NEVER)
        step[:, 1::2] += optional.double() * np.log1p(-model.skip)
    log_stay = torch.where(stay > 0, stay.clamp(min=1e-300).log(), NEVER)
    leave = go.gather(1, lengths[:, None] - 1)[:, 0]
    return Chains(states, lengths, log_stay[states], step, skip, leave)
