"""The noise and the SNR of speech that was recorded on site, and so has no clean reference.

Noise that comes in bursts fools any speech detector. So the levels in the recording are compared
with those of the built-in speech mixed with the same noise, at each SNR and share of speech.
"""

import numpy as np
import scipy
import torch

from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.errors import InputError

LEAST_SECONDS, MOST_SECONDS = 3, 600
SNRS = np.arange(-10, 51)
_SPEECH_SHARES = np.array([0.05, 0.15, 0.25, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0])
_BAND_EDGES = [3, 14, 28, 50, 90, 140, 220]  # In bins of 31 Hz.
_LEVELS = np.arange(-50, 90, 0.5)  # In dB over the noise's mean.
_GAINS = range(-12, 25)  # Steps of `_LEVELS`, about a first guess.
_QUIET = 0.2
_FRAME = 512
_WINDOW = torch.hann_window(_FRAME)


def noise_in(recording: torch.Tensor) -> torch.Tensor:
    """Return the quietest fifth of a recording, joined without clicks."""
    spectrum = _spectrum(recording)
    level = scipy.ndimage.uniform_filter1d(np.log(_bands(spectrum)[:, :-1].sum(1)), 12)
    quiet = torch.from_numpy(level <= np.quantile(level, _QUIET))
    # Frames from different places add in power, so each is cut by the root of the window.
    frames = torch.fft.irfft(spectrum[quiet]) / _WINDOW.sqrt().clamp(min=1e-3)
    return (frames[:-1, _FRAME // 2 :] + frames[1:, : _FRAME // 2]).flatten()


def measure_snr(recording: torch.Tensor, noise: torch.Tensor) -> float:
    """Return the whole SNR at which speech in `noise` is most like the recording, at any gain."""
    waves = (read_audio(one.clean)[4000:-4000] for one in probe("sentences")[:24])
    talk = torch.cat([wave / speech_power(wave) ** 0.5 for wave in waves])
    speech = _bands(_spectrum(talk)) * float(talk.var())
    noise = noise.repeat(-(-LEAST_SECONDS * SAMPLE_RATE // len(noise)))
    pauses, heard = _bands(_spectrum(noise)), _bands(_spectrum(recording))
    gain = np.median(np.quantile(heard, _QUIET, 0) / np.quantile(pauses, _QUIET, 0))
    speech, pauses, heard = (x / pauses.mean(0) for x in (speech, pauses, heard / gain))
    under_speech = pauses[np.random.default_rng(0).integers(len(pauses), size=len(speech))]

    likelihood, share = np.zeros(1), _SPEECH_SHARES[:, None, None]
    for band in range(heard.shape[1]):
        mixed = (speech[:, band] * 10 ** (snr / 10) + under_speech[:, band] for snr in SNRS)
        talking = scipy.ndimage.gaussian_filter1d(
            np.array([_histogram(power) for power in mixed]), 3
        )
        silent = scipy.ndimage.gaussian_filter1d(_histogram(pauses[:, band]), 2)
        seen = np.array([np.roll(_histogram(heard[:, band]), steps) for steps in _GAINS])
        likelihood = likelihood + np.log(share * talking + (1 - share) * silent + 1e-4) @ seen.T
    snr = SNRS[likelihood.max((0, 2)).argmax()]
    if snr < -7:
        raise InputError("no speech stands out from the noise in it")
    return float(snr)


def _spectrum(wave: torch.Tensor) -> torch.Tensor:
    """Return frames at a power of 1, without the digital silence that editors leave."""
    wave = wave[: MOST_SECONDS * SAMPLE_RATE]
    frames = wave.unfold(0, min(_FRAME, len(wave)), _FRAME // 2)
    frames = frames[frames.amax(1) > frames.amin(1)]
    if len(frames) * _FRAME // 2 < 0.9 * LEAST_SECONDS * SAMPLE_RATE:
        raise InputError(f"it needs {LEAST_SECONDS} s of sound or more")
    return torch.fft.rfft((frames - wave.mean()) / wave.std() * _WINDOW)


def _bands(spectrum: torch.Tensor) -> np.ndarray:
    return np.add.reduceat(spectrum.abs().square().numpy(), _BAND_EDGES, 1)[:, :-1] + 1e-12


def _histogram(power: np.ndarray) -> np.ndarray:
    steps = np.searchsorted(_LEVELS[:-1], 10 * np.log10(power))
    return np.bincount(steps, minlength=len(_LEVELS)) / len(power)
