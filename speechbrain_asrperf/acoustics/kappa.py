"""Estimating κ and the transitions from frames whose states are known."""

from typing import Any, NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.alignment import Alignment
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.errors import InputError, listing

MEASURES = ("cross-entropy", "dominance", "decoder", "empirical")
COMPRESSIONS = ("normalise", "rank")
LEAST_LOG_KAPPA = -30.0
_PRIOR_VISITS = 2.0


def check_choice(measure: str, compression: str) -> None:
    """Refuse a measure or a compression that does not exist."""
    for choice, known in ((measure, MEASURES), (compression, COMPRESSIONS)):
        if choice not in known:
            raise InputError(f"{choice!r} is not one of {listing(known)}")


class Sums(NamedTuple):
    """Sums ``(states, all states)`` over some frames, for just the states that they were in.

    `runs` has two rows: each state that an utterance passed through, and for how many frames.
    """

    states: torch.Tensor
    values: torch.Tensor
    weights: torch.Tensor
    runs: np.ndarray | None = None


class FrameStatistics:
    """Sums over frames, from which one measure of κ follows.

    For frames x of state i, κ[i, j] is:

    - ``cross-entropy``: exp E[log p(x|j)], with x from the model's own density;
    - ``dominance``: P[p(x|j) ≥ p(x|i)];
    - ``decoder``: E[posterior of j];
    - ``empirical``: exp of the mean log p(x|j) over real frames aligned to i.

    A network has no density to draw from. Real frames, weighted by its posterior for i, are a
    sample of the density that it implies.
    """

    def __init__(self, topology: Topology, measure: str, compression: str = "normalise") -> None:
        check_choice(measure, compression)
        self.topology, self.measure, self.compression = topology, measure, compression
        self.sums = torch.zeros(topology.size, topology.size, dtype=torch.float64)
        self.weights, self.frames, self.visits = torch.zeros(3, topology.size, dtype=torch.float64)
        self.skips = torch.zeros(2, dtype=torch.float64)  # Taken, and not taken.

    def sum_frames(self, scores: torch.Tensor, states: torch.Tensor, drawn: bool = False) -> Sums:
        """Sum the scores ``(frames, states)`` of real frames, or of frames `drawn` from a state."""
        values = scores.double().log_softmax(1).clamp(min=LEAST_LOG_KAPPA)
        if self.measure == "cross-entropy" and not drawn:
            shares = values.exp()
            rows = (shares.sum(0) > 1e-3).nonzero()[:, 0]
            return Sums(rows, (shares[:, rows].T @ values).float(), shares[:, rows].sum(0))
        if self.measure == "dominance":
            values = (values >= values.gather(1, states[:, None])).double()
        elif self.measure == "decoder":
            values = values.exp()
        rows, row_of_frame, counts = states.unique(return_inverse=True, return_counts=True)
        sums = values.new_zeros(len(rows), values.shape[1]).index_add_(0, row_of_frame, values)
        return Sums(rows, sums.float(), counts)

    def sum_utterance(self, scores: torch.Tensor, alignment: Alignment) -> Sums:
        """Sum the frames of an aligned utterance, and note how long it stayed in each state."""
        scores = scores.index_select(0, torch.from_numpy(alignment.frames))
        starts = np.flatnonzero(np.diff([alignment.segments, alignment.states], prepend=-1).any(0))
        runs = np.stack([alignment.states[starts], np.diff(starts, append=len(scores))])
        return self.sum_frames(scores, torch.from_numpy(alignment.states))._replace(runs=runs)

    def add(self, sums: Sums) -> None:
        """Add what `sum_frames` or `sum_utterance` returned."""
        self.sums[sums.states] += sums.values
        self.weights[sums.states] += sums.weights
        if sums.runs is None:
            return
        runs, lengths = torch.from_numpy(sums.runs)
        if self.topology.blank is not None:
            blank = runs == self.topology.index[self.topology.blank]
            inside = ~blank
            inside[1:-1] = True  # The blanks at the two ends are no part of any word.
            runs, lengths, blank = runs[inside], lengths[inside], blank[inside]
            direct = ~blank[1:] & ~blank[:-1]
            optional = blank[1:-1] & (runs[2:] != runs[:-2])
            self.skips += torch.stack([direct.sum(), optional.sum()])
        self.frames.index_add_(0, runs, lengths.double())
        self.visits += runs.bincount(minlength=self.topology.size)

    def rare_phones(self, least: int = 1) -> list[str]:
        """Return the phones that were aligned fewer than `least` times."""
        visits = self.visits[:: self.topology.states].tolist()
        return [phone for phone, n in zip(self.topology.phones, visits, strict=True) if n < least]

    def log_kappa(self) -> torch.Tensor:
        """Return log κ, compressed. A state without frames gets the mean of the others' rows."""
        seen = self.weights >= 0.5
        log_kappa = self.sums / self.weights.clamp(min=0.5)[:, None]
        if self.measure == "dominance":  # Half a frame, so that nothing is impossible.
            log_kappa += 0.5 / (1 + self.weights[:, None])
        if self.measure in ("dominance", "decoder"):
            log_kappa = log_kappa.log()
        log_kappa = (log_kappa - log_kappa.diagonal()[:, None]).clamp(LEAST_LOG_KAPPA, 0)
        others = seen[:, None] & ~torch.eye(len(seen), dtype=torch.bool)
        log_kappa[~seen] = log_kappa.where(others, 0).sum(0) / others.sum(0).clamp(min=1)
        log_kappa.fill_diagonal_(0)
        if self.compression == "rank":
            better = torch.searchsorted((-log_kappa).sort().values, -log_kappa)
            return -2 * better.float().log1p()
        return log_kappa.float()

    def phone_model(self, **info: Any) -> PhoneModel:
        """Return the model of the utterances added. Rare states get near-average durations."""
        typical = (self.frames / self.visits)[self.visits > 0].median().clamp(min=1.1)
        duration = (self.frames + _PRIOR_VISITS * typical) / (self.visits + _PRIOR_VISITS)
        stay = (1 - 1 / duration).view(-1, self.topology.states)
        skip = float((self.skips[0] + 1) / (self.skips.sum() + 2))
        info |= {"measure": self.measure, "compression": self.compression}
        return PhoneModel(
            self.topology.phones, stay, self.log_kappa(), self.topology.blank, skip, info
        )
