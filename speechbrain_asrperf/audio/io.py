"""Audio files in and out. Everything inside the package is mono float32 at 16 kHz."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchaudio

from speechbrain_asrperf.audio.conversion import converted, unreadable
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.files import PathLike

SAMPLE_RATE = 16_000
HOP = SAMPLE_RATE // 100
"""The samples from one frame to the next."""
MAX_SECONDS = 2 * 3600
AUDIO_SUFFIXES = frozenset(
    {".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".wav"}
    | {".3gp", ".aac", ".amr", ".m4a", ".wma"}
)
_BLOCK = 1 << 22
_FILTERS_AT_ONCE = 48


@dataclass(frozen=True)
class Clip:
    """An audio file, or its samples from `start` up to `stop` at the file's own rate."""

    path: Path
    start: int = 0
    stop: int | None = None

    def __str__(self) -> str:
        return str(self.path)


Audio = Clip | torch.Tensor


def minutes_in(wave: torch.Tensor) -> int:
    """Return into how many equal pieces to cut `wave`, so that none is longer than a minute."""
    return math.ceil(len(wave) / (60 * SAMPLE_RATE))


def read_audio(source: Audio | PathLike) -> torch.Tensor:
    """Return the samples ``(time,)`` of a file. A tensor is checked and taken to be at 16 kHz."""
    if isinstance(source, torch.Tensor):
        name, wave = "a tensor", source.detach().squeeze().float().cpu()
        if wave.ndim != 1:
            raise InputError(f"a waveform must have shape (time,), not {tuple(source.shape)}")
    else:
        name, wave = str(source), _read(source if isinstance(source, Clip) else Clip(Path(source)))
    if len(wave) and not torch.stack(wave.aminmax()).isfinite().all():
        raise InputError(f"{name} holds samples that are NaN or infinite")
    return wave


def _read(clip: Clip) -> torch.Tensor:
    path = clip.path
    if not path.is_file():
        raise InputError(f"no such audio file: {path}")
    try:
        with _opened(path) as file:
            rate = file.samplerate
            frames = min(clip.stop or file.frames, file.frames) - clip.start
            if frames <= 0:
                raise InputError(f"{path} has no samples" + " in that range" * bool(clip.start))
            if frames > MAX_SECONDS * rate:
                raise InputError(f"{path} is longer than the limit of {MAX_SECONDS // 3600} hours")
            if clip.start:
                file.seek(clip.start)
            seconds = max(_BLOCK // (rate * file.channels), 1)
            blocks = file.blocks(seconds * rate, frames=frames, dtype="float32", always_2d=True)
            wave = torch.cat(list(_resampled(map(_mono, blocks), rate)))
    except soundfile.SoundFileError as error:
        raise unreadable(path) from error
    if rate < SAMPLE_RATE:
        note(f"Some audio is sampled at {rate} Hz: the band above {rate // 2} Hz is missing.")
    return wave


def _opened(path: Path) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(path)
    except soundfile.SoundFileError:
        return soundfile.SoundFile(converted(path, MAX_SECONDS + 1))


def _resampled(blocks: Iterable[torch.Tensor], rate: int) -> Iterator[torch.Tensor]:
    """Resample blocks of whole seconds as one signal: each sees a second of its neighbours."""
    before = nothing = torch.empty(0)
    for block, after in pairwise(chain(blocks, [nothing])):
        wave = resample(torch.cat([before[-rate:], block, after[:rate]]), rate, SAMPLE_RATE)
        yield wave[SAMPLE_RATE if len(before) else 0 :][: -(-len(block) * SAMPLE_RATE // rate)]
        before = block


def _mono(block: np.ndarray) -> torch.Tensor:
    first, *others = block.T
    if not any((other != first).any() for other in others):
        return torch.from_numpy(first)
    note("Some audio has channels that differ. They were averaged.")
    return torch.from_numpy(sum(others, first) / block.shape[1])


def resample(wave: torch.Tensor, rate: int, new_rate: int) -> torch.Tensor:
    """Resample along the last axis, keeping 95% of the band. Differentiable."""
    if rate == new_rate:
        return wave
    if rate * new_rate > 1e7 * math.gcd(rate, new_rate) ** 2:  # The filter bank would be huge.
        raise InputError(f"cannot resample from the unusual rate {rate} Hz. Convert it to 16 kHz.")
    bank, step, reach = _filter_bank(rate, new_rate)
    windows = torch.nn.functional.pad(wave, (reach, reach + step)).unfold(-1, len(bank), step)
    samples = (windows.contiguous() @ bank.to(wave)).flatten(-2)
    return samples[..., : -(-wave.shape[-1] * new_rate // rate)]


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _filter_bank(rate: int, new_rate: int) -> tuple[torch.Tensor, int, int]:
    """Return torchaudio's filters as a matrix, its step, and how far it reaches past that.

    From 48 kHz there is one filter, and a convolution is slow. Shifted copies make it a product.
    """
    design = torchaudio.transforms.Resample(
        rate, new_rate, "sinc_interp_kaiser", 32, 0.95, 10.0, dtype=torch.float64
    )
    filters, period = design.kernel[:, 0], rate // design.gcd
    copies = math.ceil(_FILTERS_AT_ONCE / len(filters))
    shifts = ((n * period, (copies - 1 - n) * period) for n in range(copies))
    bank = torch.cat([torch.nn.functional.pad(filters, shift) for shift in shifts])
    return bank.T, copies * period, design.width


def to_pcm(wave: torch.Tensor) -> np.ndarray:
    """Return 16-bit samples, turned down as a whole if they would clip."""
    samples = wave.numpy()
    scale = min(32768.0, 32767.0 / max(float(samples.max()), -float(samples.min()), 1e-9))
    return np.rint(samples * scale).astype(np.int16)


def find_audio(folder: PathLike) -> dict[str, Path]:
    """Return the audio files under `folder`, by their relative names without the extension."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"no such folder: {folder}")
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in relative.parts)
        if path.suffix.lower() in AUDIO_SUFFIXES and not hidden:
            name = relative.with_suffix("").as_posix()
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name]} and {path} have the same name. Keep one of them.")
    if not found:
        raise InputError(f"{folder} holds no audio files")
    return found
