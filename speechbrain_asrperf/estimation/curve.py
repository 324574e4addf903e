"""The logistic curve behind an estimator, and its fit by least squares."""

from typing import NamedTuple

import torch

_STEPS = 200
_RIDGE = (0.3, 100.0, 300.0)  # On levels, slopes and powers, in squared points for the whole fit.


class Curve(NamedTuple):
    """Accuracy at some inputs, as a function of the constants.

    Those have the rows a / 100, −c, b₁, b₂, ..., and the columns level, slope and power.

    Attributes
    ----------
    x
        The standardised measures, ``(..., K)``.
    z
        The standardised log α, ``(..., 1)``, or zeros.
    falling
        Whether each bₖ is kept below zero.
    """

    x: torch.Tensor
    z: torch.Tensor
    falling: bool

    def __call__(self, constants: torch.Tensor) -> torch.Tensor:
        *_, at, share = self._stages(constants)
        return 100 * at[..., 0] * share

    def _stages(self, constants: torch.Tensor) -> tuple[torch.Tensor, ...]:
        level, slope, power = constants.unbind(-1)
        # (e^qz − 1) / q is p·α^q + r, in a form that stays tame near q = 0.
        q = power.tanh() + 1e-6
        growth = (q * self.z).expm1() / q
        at = level + slope * growth
        b = -torch.nn.functional.softplus(at[..., 2:]) if self.falling else at[..., 2:]
        return q, growth, at, (at[..., 1] + (b * self.x).sum(-1)).sigmoid()

    def linearised(
        self, constants: torch.Tensor, target: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the errors and then the ceilings' excess over 100, with their Jacobian.

        Autograd would take several times as long, and a calibration takes some 20,000 of these.
        """
        q, growth, at, share = self._stages(constants)
        ceiling, by_at = 100 * at[:, 0], at.new_zeros(2, *at.shape)
        steepness = ceiling * share * (1 - share)
        by_b = -at[:, 2:].sigmoid() * self.x if self.falling else self.x
        by_at[0] = torch.column_stack([100 * share, steepness, steepness[:, None] * by_b])
        by_at[1, :, 0] = 100 * (ceiling > 100)
        by_q = (self.z - growth) / q + self.z * growth
        by_power = by_q * (constants[:, 1] * constants[:, 2].cosh() ** -2)
        jacobian = torch.stack([by_at, by_at * growth, by_at * by_power], -1)
        errors = torch.cat([ceiling * share - target, (ceiling - 100).relu()])
        return errors, jacobian.view(len(errors), -1)

    @torch.inference_mode()
    def fit(self, target: torch.Tensor) -> torch.Tensor:
        """Return the constants with the least squared error and ridge, by Levenberg-Marquardt."""
        constants, damping = self._start(target), 1.0
        ridge = target.new_tensor(_RIDGE).repeat(len(constants))

        def quadratic(trial: torch.Tensor) -> tuple[float, torch.Tensor, torch.Tensor]:
            (errors, jacobian), flat = self.linearised(trial, target), trial.flatten()
            cost = errors @ errors + ridge @ flat.square()
            return float(cost), errors @ jacobian + ridge * flat, jacobian.T @ jacobian

        cost, gradient, normal = quadratic(constants)
        for _ in range(_STEPS):
            step = torch.linalg.solve(normal + (ridge + damping).diag(), gradient)
            new = quadratic(trial := constants - step.view_as(constants))
            if abs(gain := cost - new[0]) < 1e-6:
                break
            if gain > 0:
                constants, (cost, gradient, normal) = trial, new
            damping *= 0.3 if gain > 0 else 10
        return constants

    def _start(self, target: torch.Tensor) -> torch.Tensor:
        """Linear regression on the logit lands in the basin of the best fit."""
        ceiling = (1.03 * target.max()).clamp(1, 100)
        design = torch.cat([torch.ones_like(self.z), self.x], 1)
        normal = design.T @ design + 0.1 * torch.eye(design.shape[1]).to(target)
        start = target.new_zeros(1 + design.shape[1], 3)
        start[0, 0] = ceiling / 100
        start[1:, 0] = torch.linalg.solve(normal, design.T @ (target / ceiling).logit(0.03))
        if self.falling:
            start[2:, 0] = (-start[2:, 0]).clamp(min=0.1).expm1().log()
        return start
