"""Finding and removing the delay between processed audio and its reference."""

import scipy
import torch
from torch.nn.functional import pad

MAX_DELAY_S = 0.25
_EXCERPT, _BLOCK = 8192, 1024  # In samples.
_CLEAR_LEAD, _PEAK_WIDTH = 1.5, 32


@torch.no_grad()
def find_delay(
    degraded: torch.Tensor, clean: torch.Tensor, limits: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each degraded signal's lag in samples, within ±`limits`, and whether it stands out.

    Both are ``(batch, time)`` and zero where they are padded. One reference may serve all. Its
    liveliest stretch is tried first, and all of it only where no one delay stands out.
    """
    most = int(limits.max()) + 1
    changes = stretches(
        clean.diff(), [0] * len(clean), -(-clean.shape[1] // _BLOCK) * _BLOCK + _EXCERPT
    )
    energy = changes.unflatten(1, (-1, _BLOCK)).norm(dim=-1).unfold(1, _EXCERPT // _BLOCK, 1)
    starts = (_BLOCK * energy.sum(-1).argmax(1)).expand(len(degraded)).tolist()
    around = stretches(degraded, [start - most for start in starts], _EXCERPT + 2 * most)
    delay, clear = _peak(around, stretches(clean, starts[: len(clean)], _EXCERPT), limits)
    if (rest := ~clear).any():
        whole = stretches(degraded[rest], [-most] * int(rest.sum()), clean.shape[1] + 2 * most)
        delay[rest], clear[rest] = _peak(
            whole, clean[rest] if len(clean) > 1 else clean, limits[rest]
        )
    return delay, clear


def _peak(
    around: torch.Tensor, clean: torch.Tensor, limits: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Slide `clean` along signals that overhang it. Return the lag, and whether it is clear."""
    most, size = (
        (around.shape[1] - clean.shape[1]) // 2,
        scipy.fft.next_fast_len(around.shape[1], True),
    )
    cross = torch.fft.rfft(around, size) * torch.fft.rfft(clean, size).conj()
    # The second difference of the correlation is that of the differenced signals, whose flatter
    # spectra keep the peak from slipping by a pitch period or following a hum.
    correlation = torch.fft.irfft(cross, size)[:, : 2 * most + 1].diff(2).abs_()
    lags = torch.arange(1 - most, most, device=clean.device)
    if limits.min() < most - 1:
        correlation = correlation.where(lags.abs() <= limits[:, None], 0)
    peak, at = correlation.max(-1)
    near = at[:, None] + torch.arange(-_PEAK_WIDTH, _PEAK_WIDTH + 1, device=at.device)
    rival = correlation.scatter_(1, near.clamp(0, len(lags) - 1), 0).amax(1)
    return lags[at].where(peak > 0, 0), peak > _CLEAR_LEAD * rival


def stretches(waves: torch.Tensor, starts: list[int], length: int) -> torch.Tensor:
    """Return `length` samples of each row from its start, with zeros where it has none."""

    def cut(rows: torch.Tensor, start: int) -> torch.Tensor:
        piece, before = rows[:, max(start, 0) : max(start + length, 0)], min(max(-start, 0), length)
        after = length - before - piece.shape[1]
        return pad(piece, (before, after)) if before or after else piece

    if len(set(starts)) == 1:
        return cut(waves, starts[0])
    return torch.cat([cut(*pair) for pair in zip(waves.split(1), starts, strict=True)])


def remove_delay(
    degraded: torch.Tensor, clean: torch.Tensor, samples: torch.Tensor, delay: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Shift each pair into step, and return both with the number of samples that they share.

    `samples` and `delay` are ``(batch,)``. Gradients pass through the signals.
    """
    if (delay < 0).any():
        clean = stretches(clean.expand_as(degraded), (-delay).clamp(min=0).tolist(), clean.shape[1])
    degraded = stretches(degraded, delay.clamp(min=0).tolist(), degraded.shape[1])
    return degraded, clean, samples - delay.abs()
