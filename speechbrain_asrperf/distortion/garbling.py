"""A small network that says, from two spectra, where three unlike recognisers would lose words.

``benchmarks/garbling`` trains it. Stored calibrations rely on these very weights, so other weights
need measures of other names.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
import torch
from torch.nn.functional import conv1d, conv2d, pad
from torchaudio.functional import create_dct

from speechbrain_asrperf.files import DATA

GARBLED = ("garbled_sphinx", "garbled_wav2vec2", "garbled_whisper")
"""The percentage of the speech in which each teacher would lose a word."""
WEIGHTS = DATA / "garbling.npz"
_STRIDE = 4
_BLOCK = 128  # Of frames. oneDNN compiles and keeps a plan for each length, so those must be few.
_BANDS, _COEFFICIENTS = 25, 13
_WIDTH, _DILATIONS = 32, (1, 2, 4)
SHAPES = {
    "fine": (12, 3, 3, 6),
    "coarse": (12, 12, 3, 4),
    "bands": (_WIDTH, 12 * (_BANDS // 2), 1),
    **{f"context{dilation}": (_WIDTH, _WIDTH, 3) for dilation in _DILATIONS},
    "odds": (len(GARBLED), _WIDTH, 1),
}
"""Of each layer's kernel. Its bias is stored as ``NAME_bias``."""


@cache
def _shipped() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as arrays:
        return dict(arrays)


def pictures(clean: torch.Tensor, degraded: torch.Tensor, speech: torch.Tensor) -> torch.Tensor:
    """Turn floored log mel spectra ``(batch, frames, bands)`` into ``(batch, 3, 25, frames)``.

    Those are the clean speech, the change, and the mean change in speech, which tells a filter from
    a noise. All are as smooth as 13 MFCCs make them, since some front ends give no more.
    """
    bands = clean.shape[-1]
    there, back = (create_dct(min(_COEFFICIENTS, bands), n, "ortho") for n in (bands, _BANDS))
    smooth = (back @ there.T * (_BANDS / bands) ** 0.5).to(clean)
    level, change = smooth @ (clean + 2).mT, smooth @ (degraded - clean).mT
    mean = change @ (speech / speech.sum(1, keepdim=True)).to(clean)[..., None]
    return torch.stack(torch.broadcast_tensors(level, change, mean), 1) / 2


def log_odds(
    x: torch.Tensor, valid: torch.Tensor, weights: Mapping[str, torch.Tensor] | None = None
) -> torch.Tensor:
    """Return the log odds of an error ``(batch, teachers, frames)``, from `pictures`.

    Frames that are not `valid` are zeroed before each layer, so that padding changes nothing.
    """
    weights = weights or {name: torch.from_numpy(a).to(x) for name, a in _shipped().items()}
    frames = x.shape[-1]
    x, inside = (pad(y, (0, -frames % _BLOCK)) for y in (x, valid[:, None].to(x)))

    def layer(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return weights[name], weights[f"{name}_bias"]

    x = conv2d(x * inside[:, None], *layer("fine"), (1, 2), (1, 2)).relu()
    x = conv2d(x * inside[:, None, :, ::2], *layer("coarse"), 2, (0, 1)).relu()
    x, inside = conv1d(x.flatten(1, 2), *layer("bands")), inside[..., ::_STRIDE]
    for dilation in _DILATIONS:
        x = x + conv1d(x.relu() * inside, *layer(f"context{dilation}"), 1, dilation, dilation)
    return conv1d(x.relu(), *layer("odds")).repeat_interleave(_STRIDE, -1)[..., :frames]
