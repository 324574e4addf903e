"""Putting clean speech in a room and in noise."""

import numpy as np
import scipy
import torch

from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE

TELEPHONE_BAND_HZ = (300.0, 3400.0)
_PIECE = 60 * SAMPLE_RATE


def convolve(wave: torch.Tensor, response: torch.Tensor) -> torch.Tensor:
    """Filter `wave`, keeping its length and timing: the response's peak counts as no delay."""
    size = scipy.fft.next_fast_len(min(len(wave), _PIECE) + len(response), real=True)
    spectrum, filtered = torch.fft.rfft(response, size), wave.new_zeros(len(wave) + size)
    for first in range(0, len(wave), _PIECE):
        piece = torch.fft.rfft(wave[first : first + _PIECE], size)
        filtered[first : first + size] += torch.fft.irfft(piece * spectrum, size)
    return filtered[int(response.abs().argmax()) :][: len(wave)]


def reverberate(wave: torch.Tensor, response: torch.Tensor) -> torch.Tensor:
    """Return `wave` as heard through a room's impulse response, at the same speech level."""
    heard = convolve(wave, response)
    return heard * (speech_power(wave) / speech_power(heard)) ** 0.5


def telephone_band(wave: torch.Tensor) -> torch.Tensor:
    """Return what is left of `wave` between 300 and 3400 Hz."""
    time = torch.arange(-128, 129) / SAMPLE_RATE
    low, high = (2 * edge * torch.sinc(2 * edge * time) for edge in TELEPHONE_BAND_HZ)
    return convolve(wave, (high - low) / SAMPLE_RATE * torch.hamming_window(257, periodic=False))


def draw_noise(noise: torch.Tensor, samples: int, generator: np.random.Generator) -> torch.Tensor:
    """Return a random stretch of `noise`, looped if need be, with no offset and a power of 1."""
    first = int(generator.integers(len(noise)))
    for _ in range(2):
        stretch = noise[first : first + samples]
        if (short := samples - len(stretch)) > 0:
            stretch = torch.cat(
                [stretch, *[noise] * (short // len(noise)), noise[: short % len(noise)]]
            )
        if (deviation := stretch.std(correction=0)) > 0:
            return (stretch - stretch.mean()) / deviation
        first = int(noise.abs().argmax())  # That stretch was digital silence.
    return torch.zeros(samples)


def add_noise(wave: torch.Tensor, noise: torch.Tensor, power: float, snr: float) -> torch.Tensor:
    """Add unit-power `noise` at `snr` dB below `power`, the power of the speech frames."""
    return wave + noise * (power * 10 ** (-snr / 10)) ** 0.5
