"""Finding and removing the delay between processed audio and its reference."""

import scipy
import torch

MAX_DELAY_S = 0.25


@torch.no_grad()
def find_delay(degraded: torch.Tensor, clean: torch.Tensor, limits: torch.Tensor) -> torch.Tensor:
    """Return by how many samples, within its ±`limits`, each degraded signal lags its reference.

    Both are ``(batch, time)`` and zero where they are padded.
    """
    most = int(limits.max())
    size = scipy.fft.next_fast_len(max(degraded.shape[-1], clean.shape[-1]) + most + 2, real=True)
    cross = torch.fft.rfft(degraded, size) * torch.fft.rfft(clean, size).conj()
    # The second difference of the correlation is that of the differenced signals, whose flatter
    # spectra keep the peak from slipping by a pitch period or following a hum.
    correlation = torch.fft.irfft(cross, size).roll(most + 1, -1)[:, : 2 * most + 3].diff(2).abs()
    lags = torch.arange(-most, most + 1, device=clean.device)
    peak, at = correlation.where(lags.abs() <= limits[:, None], 0).max(-1)
    return lags[at].where(peak > 0, 0)


def remove_delay(
    degraded: torch.Tensor, clean: torch.Tensor, samples: torch.Tensor, delay: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Shift each pair into step, and return both with the number of samples that they share.

    `samples` and `delay` are ``(batch,)``. Gradients pass through the signals.
    """

    def advanced(waves: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
        if not by.any():
            return waves
        position = torch.arange(waves.shape[-1], device=waves.device) + by[:, None]
        return waves.gather(-1, position.clamp(max=waves.shape[-1] - 1))

    return (
        advanced(degraded, delay.clamp(min=0)),
        advanced(clean, (-delay).clamp(min=0)),
        samples - delay.abs(),
    )
