"""Training a network of the package by gradient descent."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

BATCH, RATE, OTHER_RATE = 16, 4e-3, 0.02


def batches(items: list) -> list[list]:
    """Return batches of examples whose ``pictures`` have like lengths, in a random order."""
    lengths = torch.tensor([len(x.pictures) for x in items]) * (1 + torch.rand(len(items)) / 10)
    cut = lengths.argsort().split(BATCH)
    return [[items[at] for at in cut[number]] for number in torch.randperm(len(cut))]


def train(
    shapes: dict, losses: Callable, items: list, held: list[list], epochs: int, out: Path, others=()
) -> None:
    """Minimise the sum of `losses`, and print the first for each `held` set.

    `others` are constants that are learnt too, but not kept.
    """
    weights = {}
    for name, shape in shapes.items():
        weights[name] = (torch.randn(shape) / math.prod(shape[1:]) ** 0.5).requires_grad_()
        weights[f"{name}_bias"] = torch.zeros(shape[0], requires_grad=True)
    groups = [{"params": weights.values(), "weight_decay": 0.05}, {"params": others}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0)
    rates, steps = [RATE, OTHER_RATE], epochs * len(batches(items))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, steps, pct_start=0.15)
    for epoch in range(epochs):
        for batch in batches(items):
            optimiser.zero_grad()
            losses(batch, weights).sum().backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1)
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            print(epoch, *(f"{losses(some, weights)[0]:.4f}" for some in held), flush=True)
    np.savez(out, **{name: x.detach().numpy() for name, x in weights.items()})
