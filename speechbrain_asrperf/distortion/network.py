"""The small convolutional network behind the learnt measures."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import conv1d, conv2d, pad

Weights = Mapping[str, torch.Tensor]
_STRIDE = 4
_BLOCK = 128  # Of frames. oneDNN compiles and keeps a plan for each length, so those must be few.
_DILATIONS = (1, 2, 4, 8)


def shapes(bands: int, channels: int, width: int, depth: int, outputs: int) -> dict[str, tuple]:
    """Return the shape of each layer's kernel. Its bias is stored as ``NAME_bias``."""
    return {
        "fine": (channels, 3, 3, 6),
        "coarse": (channels, channels, 3, 4),
        "bands": (width, channels * ((bands - 1) // 2), 1),
        **{f"context{dilation}": (width, width, 3) for dilation in _DILATIONS[:depth]},
        "odds": (outputs, width, 1),
    }


@cache
def _stored(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def run(x: torch.Tensor, valid: torch.Tensor, weights: Weights | Path) -> torch.Tensor:
    """Turn pictures ``(batch, 3, bands, frames)`` into ``(batch, outputs, frames)``.

    Frames that are not `valid` are zeroed before each layer, so that padding changes nothing. A
    layer named ``whole`` gives each frame the mean of its utterance.
    """
    if isinstance(weights, Path):
        weights = {name: torch.from_numpy(a).to(x) for name, a in _stored(weights).items()}
    frames = x.shape[-1]
    x, inside = (pad(y, (0, -frames % _BLOCK)) for y in (x, valid[:, None].to(x)))

    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[name], weights[f"{name}_bias"]

    x = conv2d(x * inside[:, None], *layer("fine"), (1, 2), (1, 2)).relu()
    x = conv2d(x * inside[:, None, :, ::2], *layer("coarse"), 2, (0, 1)).relu()
    x, inside = conv1d(x.flatten(1, 2), *layer("bands")), inside[..., ::_STRIDE]
    for dilation in (step for step in _DILATIONS if f"context{step}" in weights):
        if dilation == _DILATIONS[2] and "whole" in weights:
            mean = x.relu() @ (inside / inside.sum(2, keepdim=True)).mT
            x = x + conv1d(mean, *layer("whole"))
        x = x + conv1d(x.relu() * inside, *layer(f"context{dilation}"), 1, dilation, dilation)
    return conv1d(x.relu(), *layer("odds")).repeat_interleave(_STRIDE, -1)[..., :frames]
