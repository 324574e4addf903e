"""Setting a stretch of speech between pauses, as if it had been said alone."""

import numpy as np
import torch

from speechbrain_asrperf.audio.detection import Span, frame_power
from speechbrain_asrperf.audio.io import HOP

PAUSE = 3200
_FADE = 80


def quietest(wave: torch.Tensor, samples: int = PAUSE) -> Span:
    """Return the stretch of so many `samples` that has the least power."""
    start = HOP * int(frame_power(wave, samples, HOP).argmin())
    return start, start + samples


def set_apart(wave: torch.Tensor, span: Span, quiet: Span | None) -> torch.Tensor:
    """Return a `span`, with a `PAUSE` on each side if there is a `quiet` stretch to make it of."""
    piece = wave[slice(*span)].clone()
    if quiet is None:
        return piece
    piece[:_FADE] *= torch.linspace(0, 1, _FADE)
    piece[-_FADE:] *= torch.linspace(1, 0, _FADE)
    tone = wave[slice(*quiet)].numpy()
    # Some recordings have digital silence, which no microphone gives.
    dither = torch.randn(PAUSE, generator=torch.Generator().manual_seed(0)) / 32768
    pause = torch.from_numpy(np.pad(tone, (0, PAUSE - len(tone)), "symmetric")) + dither
    return torch.cat([pause, piece, pause.flip(0)])
