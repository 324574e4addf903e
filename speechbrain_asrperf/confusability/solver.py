"""Exact confusability ξ, by the fastest solver that fits the call."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability import kernel, layout, reference
from speechbrain_asrperf.confusability.chains import Chains, string_chains
from speechbrain_asrperf.confusability.simd import in_threads

Pronunciations = Sequence[Sequence[str]]
_HEARD_AT_ONCE = 40_000


class Solver:
    """Heard words, prepared once for any number of spoken ones."""

    def __init__(self, model: PhoneModel, heard: Pronunciations) -> None:
        self._model, self._heard = model, heard
        self._tiles = []
        learning = torch.is_grad_enabled() and (model.stay + model.log_kappa[0, 0]).requires_grad
        self._compiled = model.log_kappa.is_cpu and not learning
        if self._compiled:
            for first in range(0, len(heard), _HEARD_AT_ONCE):
                chains = string_chains(model, heard[first : first + _HEARD_AT_ONCE])
                self._tiles.append((first, *layout.lay_out_heard(model, chains)))

    def __call__(self, spoken: Pronunciations, floor: float = -math.inf) -> torch.Tensor:
        """Return log ξ ``(spoken, heard)``. A value known to be under `floor` may come as −∞."""
        model = self._model
        if not len(spoken) or not len(self._heard):
            return model.log_kappa.new_empty(len(spoken), len(self._heard))
        chains = string_chains(model, spoken)
        if self._compiled:
            result, pending = self._run_kernel(chains, floor)
        else:
            result = model.log_kappa.new_zeros(len(spoken), len(self._heard))
            pending = torch.ones_like(result, dtype=torch.bool).nonzero()
        if len(pending):
            rows, columns = pending.T
            needed, renumbered = columns.unique(return_inverse=True)
            heard = string_chains(model, [self._heard[column] for column in needed.tolist()])
            exact = reference.log_xi(model, chains, heard, rows, renumbered)
            result[rows, columns] = exact.to(result.dtype)
        return result

    def _run_kernel(self, chains: Chains, floor: float) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the kernel's results, and the (row, column) of those beyond its range."""
        spoken = layout.lay_out_spoken(chains)
        groups = layout.lane_groups(spoken.lengths)
        dtype = np.float64 if self._model.log_kappa.dtype == torch.float64 else np.float32
        out = np.empty((len(spoken.lengths), len(self._heard)), dtype)
        ctc = self._model.blank is not None

        def work(share: np.ndarray) -> None:
            for first, weights, heard in self._tiles:
                kernel.solve(weights, spoken, share, heard, ctc, out, first)

        in_threads(work, groups)
        result = torch.from_numpy(out)
        rows = (~result.sum(1).isfinite()).nonzero()[:, 0].numpy()
        offsets = np.concatenate([heard.offsets for _, _, heard in self._tiles])
        matters = offsets >= floor - kernel.LEAST_LOG - spoken.offsets[rows, None]
        at, columns = (np.isnan(out[rows]) | np.isinf(out[rows]) & matters).nonzero()
        return result, torch.from_numpy(np.column_stack([rows[at], columns]))


def log_confusability(
    model: PhoneModel, spoken: Pronunciations, heard: Pronunciations
) -> torch.Tensor:
    """Return the exact, unscaled log ξ of every spoken word under every heard word.

    ξ sums, over all ways in which the two word HMMs can start together, emit the same frames and
    leave together, the product of their transitions and of each frame's κ.

    The compiled kernel does the work on the CPU. If the model is on another device, or needs
    gradients, the torch reference does.

    Parameters
    ----------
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
    return Solver(model, heard)(spoken)
