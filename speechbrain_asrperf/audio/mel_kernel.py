"""Mel spectra on the CPU, where no gradient is wanted: one frame in each SIMD lane.

A frame of a·b samples is transformed in two stages. The first is a short transform of each of its b
interleaved parts, and the second joins those, for just the bins that a filter covers. Nothing
leaves the cache between the samples and the bands.
"""

from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.simd import BYTES, allocate, compiled, in_threads, load, splat, store

LANES = BYTES // 4
_BLOCKS_A_THREAD = 16  # Fewer are not worth starting one for.


class Plan(NamedTuple):
    """The tables of one window and filter bank."""

    first: np.ndarray
    """``(b, short bins, a, 2)``: real and imaginary weights, with the window in them."""
    second: np.ndarray
    """``(bins, b, 4)``: the weights of a short bin's two parts in each of a bin's two."""
    sources: np.ndarray
    """The short bin that each bin is made from."""
    filters: np.ndarray


def plan(window: torch.Tensor, filters: torch.Tensor) -> Plan | None:
    """Return the tables, or None if the frame's length has no two factors of like size."""
    size, bank = len(window), filters.float().numpy(force=True)
    b = max(n for n in range(1, int(size**0.5) + 1) if size % n == 0)
    if (a := size // b) > 2 * b:
        return None
    short = np.arange(-(-(a // 2 + 1) // 2) * 2)  # An even count, since they are made in twos.
    first = np.exp(-2j * np.pi * short[:, None] * np.arange(a) / a)
    first = first * window.numpy(force=True).reshape(a, b).T[:, None]
    bins = np.flatnonzero(bank.any(1))
    turn = np.exp(-2j * np.pi * bins[:, None] * np.arange(b) / size)
    sign = np.where(bins % a > a // 2, -1, 1)[:, None]  # The upper short bins mirror the lower.
    second = np.stack([turn.real, -sign * turn.imag, turn.imag, sign * turn.real], -1)
    first = np.ascontiguousarray(np.stack([first.real, first.imag], -1), np.float32)
    return Plan(first, second.astype(np.float32), np.minimum(bins % a, -bins % a), bank[bins])


def mel_power(waves: torch.Tensor, tables: Plan, hop: int, preemphasis: float) -> torch.Tensor:
    """Return the mel spectra ``(batch, frames, bands)`` of float32 waveforms ``(batch, time)``."""
    frames = (waves.shape[1] - tables.first.shape[0] * tables.first.shape[2]) // hop + 1
    samples = waves.detach().contiguous().numpy()
    out = np.empty((len(waves), frames, tables.filters.shape[1]), np.float32)
    blocks = np.arange(len(waves) * -(-frames // LANES))
    in_threads(
        lambda share: _transform(samples, tables, hop, np.float32(preemphasis), share, out),
        blocks,
        _BLOCKS_A_THREAD,
    )
    return torch.from_numpy(out)


@compiled
def _transform(
    waves: np.ndarray, tables: Plan, hop: int, emphasis: float, blocks: np.ndarray, out: np.ndarray
) -> None:
    first, second, sources, filters = tables
    b, shorts, a, _ = first.shape
    frames, bands, zero = out.shape[1], out.shape[2], splat(np.float32(0))
    x, y = allocate(a * b, np.float32), allocate(2 * shorts * b, np.float32)
    mel, emphasised = allocate(bands, np.float32), np.zeros(LANES * hop + a * b, np.float32)
    for block in blocks:
        row, start = divmod(block, -(-frames // LANES))
        start *= LANES
        count, wave = min(LANES, frames - start), waves[row, start * hop :]
        emphasised[0] = wave[0] - (emphasis * waves[row, start * hop - 1] if start else 0)
        for at in range((count - 1) * hop + a * b - 1):
            emphasised[at + 1] = wave[at + 1] - emphasis * wave[at]
        for sample in range(a * b):
            for lane in range(LANES):
                x[sample * LANES + lane] = emphasised[np.uint64(lane * hop + sample)]

        for part in range(b):
            for pair in range(shorts // 2):
                k, real, imag, next_real, next_imag = 2 * pair, zero, zero, zero, zero
                for n in range(a):
                    value = load(x, n * b + part)
                    real = real + value * splat(first[part, np.uint64(k), n, 0])
                    imag = imag + value * splat(first[part, np.uint64(k), n, 1])
                    next_real = next_real + value * splat(first[part, np.uint64(k + 1), n, 0])
                    next_imag = next_imag + value * splat(first[part, np.uint64(k + 1), n, 1])
                store(y, 2 * (k * b + part), real)
                store(y, 2 * (k * b + part) + 1, imag)
                store(y, 2 * (k * b + b + part), next_real)
                store(y, 2 * (k * b + b + part) + 1, next_imag)

        mel[:] = 0
        for k in range(len(sources)):
            real, more_real, imag, more_imag = zero, zero, zero, zero
            for part in range(b):
                at = 2 * (sources[k] * b + part)
                real = real + load(y, at) * splat(second[k, part, 0])
                more_real = more_real + load(y, at + 1) * splat(second[k, part, 1])
                imag = imag + load(y, at) * splat(second[k, part, 2])
                more_imag = more_imag + load(y, at + 1) * splat(second[k, part, 3])
            real, imag = real + more_real, imag + more_imag
            power = real * real + imag * imag
            for band in range(bands):
                if filters[k, band]:
                    store(mel, band, load(mel, band) + power * splat(filters[k, band]))
        for lane in range(count):
            target = out[row, start + lane]
            for band in range(bands):
                target[band] = mel[band * LANES + lane]
