"""The solver in plain torch: batched, in the log domain, differentiable, and for any device."""

import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.chains import NEVER, Chains

_CELLS_AT_ONCE = {"cpu": 100_000}  # Of one anti-diagonal. Other devices take many more.


def log_xi(
    model: PhoneModel, spoken: Chains, heard: Chains, rows: torch.Tensor, columns: torch.Tensor
) -> torch.Tensor:
    """Return log ξ in float64 for each pair of ``spoken[rows]`` and ``heard[columns]``."""
    # Pairs of like size go together, so that little is spent on padding.
    order = (spoken.lengths[rows] * heard.states.shape[1] + heard.lengths[columns]).argsort()
    cells = _CELLS_AT_ONCE.get(rows.device.type, 20_000_000)
    batches = order.split(max(1, cells // spoken.states.shape[1]))
    values = torch.cat([_solve(model, spoken[rows[at]], heard[columns[at]]) for at in batches])
    return values.masked_fill(values < NEVER / 2, -torch.inf)[order.argsort()]


def _solve(model: PhoneModel, a: Chains, b: Chains) -> torch.Tensor:
    """Sum the paths of each pair's product machine, one anti-diagonal of (i, j) at a time."""
    pairs, height = a.states.shape
    device, width = a.states.device, b.states.shape[1]
    reach = 2 if model.blank is None else 3
    a_arcs, b_arcs = (a.stay, a.step, a.skip)[:reach], (b.stay, b.step, b.skip)[:reach]
    # Each diagonal has two rows in front. Both words start from (−1, −1).
    never = torch.full((pairs, height + 2), NEVER, dtype=torch.float64, device=device)
    start = never.clone()
    start[:, 1] = 0
    diagonals = [never, never, start, never]
    i = torch.arange(height, device=device)
    result = never[:, 0]
    for diagonal in range(height + width - 1):
        j = (diagonal - i).clamp(0, width - 1)
        b_here = [arc[:, j] for arc in b_arcs]
        inflow = torch.stack(
            [
                diagonals[-down - right][:, 2 - down :][:, :height] + a_arc + b_arc
                for down, a_arc in enumerate(a_arcs)
                for right, b_arc in enumerate(b_here)
                if down or right
            ]
        ).logsumexp(0)
        log_kappa = model.log_kappa[a.states, b.states[:, j]].double().clamp(min=NEVER)
        mass = inflow + log_kappa - (-(log_kappa + a.stay + b_here[0]).exp()).log1p()
        mass = mass.clamp(min=NEVER).masked_fill(j != diagonal - i, NEVER)
        ending = a.lengths + b.lengths - 2 == diagonal
        result = torch.where(ending, mass.gather(1, a.lengths[:, None] - 1)[:, 0], result)
        diagonals = [*diagonals[1:], torch.cat([never[:, :2], mass], 1)]
    return result + a.leave + b.leave
