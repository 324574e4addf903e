"""The speech and the noises that come with the package."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
import torch

from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.manifest import Recording, read_recordings
from speechbrain_asrperf.files import DATA

_SAMPLES = 30 * SAMPLE_RATE


def probe(kind: Literal["sentences", "words"]) -> list[Recording]:
    """Return the English probe: synthetic sentences, or isolated words."""
    return [replace(one, trusted=True) for one in read_recordings(DATA / "probe" / kind)]


def _coloured(slope: float, generator: np.random.Generator) -> np.ndarray:
    """Return noise whose power falls as frequency^−slope above 50 Hz."""
    frequency = np.fft.rfftfreq(_SAMPLES, 1 / SAMPLE_RATE).clip(min=50)
    return np.fft.irfft(np.fft.rfft(generator.standard_normal(_SAMPLES)) / frequency ** (slope / 2))


def _hum(generator: np.random.Generator) -> np.ndarray:
    spectrum = np.zeros(_SAMPLES // 2 + 1, complex)
    harmonics = np.arange(1, 41)
    phases = np.exp(2j * np.pi * generator.random(len(harmonics)))
    spectrum[50 * harmonics * _SAMPLES // SAMPLE_RATE] = phases / harmonics
    return np.fft.irfft(spectrum)


def _babble(generator: np.random.Generator) -> np.ndarray:
    """Return eight talkers. They speak backwards, so that none echoes the probe."""
    talk = torch.cat([read_audio(recording.clean) for recording in probe("sentences")]).numpy()
    starts = generator.integers(len(talk), size=8)
    return talk[(starts[:, None] - np.arange(_SAMPLES)) % len(talk)].sum(0)


NOISES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "white": lambda generator: _coloured(0, generator),
    "pink": lambda generator: _coloured(1, generator),
    "brown": lambda generator: _coloured(2, generator),
    "hum": _hum,
    "babble": _babble,
}


@cache
def builtin_noise(name: str) -> torch.Tensor:
    """Return 30 seconds, always the same, of the noise in `NOISES`."""
    noise = NOISES[name](np.random.default_rng(0))
    return torch.from_numpy(0.05 * noise / noise.std()).float()
