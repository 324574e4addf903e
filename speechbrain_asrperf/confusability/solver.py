"""Confusability ξ, by the fastest solver that fits the call."""

import math
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability import kernel, layout, reference
from speechbrain_asrperf.confusability.chains import Chains, Pronunciations, string_chains
from speechbrain_asrperf.confusability.edit import EditSolver
from speechbrain_asrperf.simd import in_threads
lazy from speechbrain_asrperf.confusability import gpu

Sounds = PhoneModel | EditCosts
"""What ξ is made from."""
TRITON_DEVICES: tuple[str, ...] = ()
"""Add ``cuda`` once tests/test_gpu.py has passed on a card. Until then it takes the torch path."""
_HEARD_AT_ONCE = 40_000


class _CpuHeard:
    """Heard words in tiles, which bound the memory that each thread needs."""

    def __init__(self, model: PhoneModel, heard: Pronunciations) -> None:
        self._step = layout.step_of(model)
        self._tiles = [
            (first, *layout.lay_out_heard(model, string_chains(model, heard[first:last])))
            for first in range(0, len(heard), _HEARD_AT_ONCE)
            for last in [first + _HEARD_AT_ONCE]
        ]
        self.offsets = torch.from_numpy(np.concatenate([x.offsets for _, _, x in self._tiles]))

    def solve(self, chains: Chains, out: torch.Tensor) -> None:
        spoken, array = layout.lay_out_spoken(chains), out.numpy()
        settings = self._step, np.dtype(np.int32 if array.itemsize == 4 else np.float64)

        def work(share: np.ndarray) -> None:
            for first, weights, heard in self._tiles:
                kernel.solve(weights, spoken, share, heard, *settings, array, first)

        in_threads(work, layout.lane_groups(spoken.lengths))


class Solver:
    """Heard words, prepared once for any number of spoken ones."""

    def __init__(self, model: PhoneModel, heard: Pronunciations) -> None:
        self._model, self._heard, device = model, heard, model.log_kappa.device.type
        self._kernel: Any = None
        if torch.is_grad_enabled() and (model.stay + model.log_kappa[0, 0]).requires_grad:
            return
        if device in TRITON_DEVICES and find_spec("triton"):
            self._kernel = gpu.Heard(model, string_chains(model, heard))
        elif device == "cpu":
            self._kernel = _CpuHeard(model, heard)

    def __call__(self, spoken: Pronunciations, floor: float = -math.inf) -> torch.Tensor:
        """Return log ξ ``(spoken, heard)``. A value known to be under `floor` may come as −∞."""
        model, shape = self._model, (len(spoken), len(self._heard))
        chains, like = string_chains(model, spoken), model.log_kappa
        if like.is_cpu:  # NumPy asks for huge pages, which are quicker to fill.
            result = torch.from_numpy(np.empty(shape, like.detach().numpy().dtype))
        else:
            result = like.new_empty(shape)
        if self._kernel is None:
            rows, columns = torch.ones_like(result, dtype=torch.bool).nonzero().T
        else:
            self._kernel.solve(chains, result)
            rows = (~result.sum(1).isfinite()).nonzero()[:, 0]
            if not len(rows):
                return result
            least = kernel.LEAST_LOG + layout.folded_arcs(chains[rows])[1][:, None]
            matters, doubtful = self._kernel.offsets >= floor - least, result[rows]
            at, columns = (doubtful.isnan() | doubtful.isinf() & matters).nonzero().T
            rows = rows[at]
        if len(rows):
            needed, renumbered = columns.unique(return_inverse=True)
            heard = string_chains(model, [self._heard[column] for column in needed.tolist()])
            exact = reference.log_xi(model, chains, heard, rows, renumbered)
            result[rows, columns] = exact.to(result.dtype)
        return result


def solver_for(model: Sounds, heard: Pronunciations) -> Solver | EditSolver:
    """Prepare heard words, of which there must be some."""
    return EditSolver(model, heard) if isinstance(model, EditCosts) else Solver(model, heard)


def log_confusability(model: Sounds, spoken: Pronunciations, heard: Pronunciations) -> torch.Tensor:
    """Return the exact, unscaled log ξ of every spoken word under every heard word.

    ξ sums, over all ways in which the two word HMMs can start together, emit the same frames and
    leave together, the product of their transitions and of each frame's κ.

    The compiled kernel does the work on the CPU. If the model is on another device, or needs
    gradients, the torch reference does.

    Parameters
    ----------
    model
        A phone model, or `EditCosts`, for which log ξ is minus the weighted edit distance.
    spoken, heard
        Sequences of phone names.

    Returns
    -------
    torch.Tensor
        ``(spoken, heard)``, with the dtype and device of ``model.log_kappa``.

    Examples
    --------
    >>> model = PhoneModel(["a", "b"], [[0.5], [0.5]], [[0.0, -3.0], [-3.0, 0.0]])
    >>> log_confusability(model, [["a"]], [["a"], ["b"], ["a", "b"]])
    tensor([[-1.0986, -4.3738, -5.4724]])
    """
    if not len(spoken) or not len(heard):
        like = model.log_kappa if isinstance(model, PhoneModel) else torch.empty(0)
        return like.new_empty(len(spoken), len(heard))
    return solver_for(model, heard)(spoken)
