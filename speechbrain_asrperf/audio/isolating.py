"""Setting a stretch of speech between pauses, as if it had been said alone."""

import numpy as np
import torch

from speechbrain_asrperf.audio.detection import frame_power
from speechbrain_asrperf.audio.io import HOP

PAUSE = 3200
_FADE = 80


def room_tone(wave: torch.Tensor, samples: int = PAUSE) -> torch.Tensor:
    """Return a `PAUSE`, made of the quietest stretch of so many `samples` in a waveform."""
    quietest = wave[HOP * int(frame_power(wave, samples, HOP).argmin()) :][:samples]
    tone = torch.from_numpy(np.pad(quietest.numpy(), (0, PAUSE - len(quietest)), "symmetric"))
    dither = torch.randn(PAUSE, generator=torch.Generator().manual_seed(0)) / 32768
    return tone + dither  # Some recordings have digital silence, which no microphone gives.


def set_apart(wave: torch.Tensor, start: int, stop: int, pause: torch.Tensor) -> torch.Tensor:
    """Return the frames from `start` to before `stop`, with a `pause` on each side."""
    piece = wave[start * HOP : stop * HOP + HOP].clone()
    piece[:_FADE] *= torch.linspace(0, 1, _FADE)
    piece[-_FADE:] *= torch.linspace(1, 0, _FADE)
    return torch.cat([pause, piece, pause.flip(0)])
