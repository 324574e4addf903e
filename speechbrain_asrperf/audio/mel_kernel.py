"""Mel spectra on the CPU, where no gradient is wanted: one frame in each SIMD lane.

A frame of a·b samples is transformed in two stages. The first is a short transform of each of its b
interleaved parts, and the second joins those. Nothing leaves the cache between the samples and the
bands.
"""

from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.simd import (
    LANES,
    allocate,
    compiled,
    in_threads,
    inlined,
    load,
    splat,
    store,
    transpose,
)

_BLOCKS_A_THREAD = (
    6400 // LANES
)  # With fewer, a thread would only wait for torch's idle ones to yield.


class Plan(NamedTuple):
    """The tables of one window and filter bank."""

    window: np.ndarray
    first: np.ndarray
    second: np.ndarray
    turns: np.ndarray
    """``(short bins, b, 2)``: the rotation between the stages."""
    filters: np.ndarray
    """``(bands, bins)``."""
    spans: np.ndarray
    """``(bands, 2)``: the bins that each filter covers."""


def plan(window: torch.Tensor, filters: torch.Tensor) -> Plan | None:
    """Return the tables, or None if the frame's length has no two factors of like size."""
    size, bank = len(window), filters.T.float().contiguous().numpy(force=True)
    b = max(n for n in range(1, int(size**0.5) + 1) if size % n == 0)
    if (a := size // b) > 2 * b:
        return None
    spans = np.column_stack([(bank > 0).argmax(1), bank.shape[1] - (bank > 0)[:, ::-1].argmax(1)])
    turns = _rotations(a // 2 + 1, b, size)
    return Plan(window.float().numpy(force=True), _short(a), _short(b), turns, bank, spans)


def _rotations(rows: int, columns: int, size: int) -> np.ndarray:
    angles = -2 * np.pi * np.outer(np.arange(rows), np.arange(columns)) / size
    return np.stack([np.cos(angles), np.sin(angles)], -1).astype(np.float32)


def _short(size: int) -> np.ndarray:
    """Return the table for `_real_transform`. A sample that is its own mirror image counts once."""
    table = _rotations(half := size // 2 + 1, half, size)
    table[:, 2 * np.arange(half) % size == 0] /= 2
    return table


def mel_power(waves: torch.Tensor, tables: Plan, hop: int, preemphasis: float) -> torch.Tensor:
    """Return the mel spectra ``(batch, frames, bands)`` of float32 waveforms ``(batch, time)``."""
    frames = (waves.shape[1] - len(tables.window)) // hop + 1
    samples = waves.detach().contiguous().numpy()
    out = np.empty((len(waves), frames, len(tables.filters)), np.float32)
    blocks = np.arange(len(waves) * -(-frames // LANES))
    in_threads(
        lambda share: _transform(samples, tables, hop, np.float32(preemphasis), share, out),
        blocks,
        _BLOCKS_A_THREAD,
    )
    return torch.from_numpy(out)


@inlined
def _real_transform(
    x: np.ndarray,
    at: int,
    size: int,
    table: np.ndarray,
    folded: np.ndarray,
    out: np.ndarray,
    to: int,
) -> None:
    """Transform `size` vectors from `at`. Write the lower bins from `to`, as real and imaginary."""
    half, zero = len(table), splat(np.float32(0))
    for n in range(half):
        value, mirrored = load(x, at + n), load(x, at + size - n if n else at)
        store(folded, 2 * n, value + mirrored)
        store(folded, 2 * n + 1, value - mirrored)
    for k in range(half):
        real, imag = zero, zero
        for n in range(half):
            real = real + load(folded, 2 * n) * splat(table[k, n, 0])
            imag = imag + load(folded, 2 * n + 1) * splat(table[k, n, 1])
        store(out, to + 2 * k, real)
        store(out, to + 2 * k + 1, imag)


@compiled
def _transform(
    waves: np.ndarray,
    tables: Plan,
    hop: int,
    emphasis: np.float32,
    blocks: np.ndarray,
    out: np.ndarray,
) -> None:
    window, first, second, turns, filters, spans = tables
    size, (shorts, b, _), (_, frames, bands) = len(window), turns.shape, out.shape
    a, emphasised = size // b, np.zeros(LANES * hop + size, np.float32)
    x, folded = allocate(a, np.float32), allocate(a + 2, np.float32)
    y, short = allocate(2 * shorts * b, np.float32), allocate(2 * a + 4, np.float32)
    power, mel = allocate(size // 2 + 1, np.float32), allocate(bands, np.float32)
    for block in blocks:
        row, start = divmod(block, -(-frames // LANES))
        start *= LANES
        count, wave = min(LANES, frames - start), waves[row, start * hop :]
        emphasised[0] = wave[0] - (emphasis * waves[row, start * hop - 1] if start else 0)
        for at in range((count - 1) * hop + size - 1):
            emphasised[at + 1] = wave[at + 1] - emphasis * wave[at]

        for part in range(b):
            for lane in range(LANES):
                for n in range(a):
                    x[np.uint64(n * LANES + lane)] = emphasised[
                        np.uint64(lane * hop + n * b + part)
                    ]
            for n in range(a):
                store(x, n, load(x, n) * splat(window[n * b + part]))
            _real_transform(x, 0, a, first, folded, short, 0)
            for k in range(shorts):
                real, imag = load(short, 2 * k), load(short, 2 * k + 1)
                cos, sin = splat(turns[k, part, 0]), splat(turns[k, part, 1])
                store(y, 2 * k * b + part, real * cos - imag * sin)
                store(y, 2 * k * b + b + part, real * sin + imag * cos)

        for k in range(shorts):  # A complex transform is two real ones, p + iq and r + is.
            for half in range(2):
                _real_transform(y, (2 * k + half) * b, b, second, folded, short, half * (a + 2))
            for m in range(len(second)):
                p, q = load(short, 2 * m), load(short, 2 * m + 1)
                r, s = load(short, a + 2 + 2 * m), load(short, a + 3 + 2 * m)
                store(
                    power, min(a * m + k, size - a * m - k), (p - s) * (p - s) + (q + r) * (q + r)
                )
                store(power, abs(a * m - k), (p + s) * (p + s) + (r - q) * (r - q))

        for band in range(bands):
            total = splat(np.float32(0))
            for k in range(spans[band, 0], spans[band, 1]):
                total = total + load(power, k) * splat(filters[band, k])
            store(mel, band, total)
        transpose(mel, np.arange(start, start + count), out[row])
