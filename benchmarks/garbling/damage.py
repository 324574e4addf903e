"""Random damage to speech, all of it made up here.

None of the data's noises and rooms, and none of the package's front ends, take part. So the network
that learns from this has not met any condition in which it is calibrated or judged.
"""

from collections.abc import Callable

import numpy as np
import scipy
import torch

from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.audio.mixing import add_noise, reverberate

_FRAME, _HOP = 512, 128
_HERTZ = np.fft.rfftfreq(_FRAME, 1 / SAMPLE_RATE)
_WINDOW = torch.hann_window(_FRAME)


def spectra_of(wave: np.ndarray) -> np.ndarray:
    """Return ``(bins, frames)``."""
    samples = torch.from_numpy(wave).float()
    return torch.stft(samples, _FRAME, _HOP, window=_WINDOW, return_complex=True).numpy()


def wave_of(spectra: np.ndarray, samples: int) -> np.ndarray:
    values = torch.from_numpy(spectra.astype(np.complex64))
    return torch.istft(values, _FRAME, _HOP, window=_WINDOW, length=samples).numpy()


def _unit(wave: np.ndarray) -> np.ndarray:
    return wave / (wave.std() + 1e-12)


class Damage:
    """Draws conditions. `talker` returns some other speech, for babble."""

    def __init__(self, generator: np.random.Generator, talker: Callable[[], np.ndarray]) -> None:
        self._random, self._talker = generator, talker

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _between(self, least: float, most: float) -> float:
        """Draw evenly on a log scale."""
        return float(np.exp(self._random.uniform(np.log(least), np.log(most))))

    def _wandering(self, count: int, knots: float) -> np.ndarray:
        """Return a random line through so many `knots`, of about unit size."""
        heights = self._random.normal(size=2 + int(knots))
        return np.interp(np.linspace(0, len(heights) - 1, count), range(len(heights)), heights)

    def coloured(self, wave: np.ndarray, decibels: float, tilt: float = 0.0) -> np.ndarray:
        """Filter by a random curve of that size, and a `tilt` in dB an octave."""
        size = scipy.fft.next_fast_len(len(wave), real=True)
        hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
        curve = decibels * self._wandering(256, self._between(2, 24))
        gain = curve[(255 * np.log1p(hertz / 400) / np.log(21)).astype(int).clip(max=255)]
        gain += tilt * np.log2(1 + hertz / 80)
        return scipy.fft.irfft(scipy.fft.rfft(wave, size) * 10 ** (gain / 20), size)[: len(wave)]

    def _hiss(self, samples: int) -> np.ndarray:
        white, tilt = self._random.normal(size=samples), self._random.uniform(-9, 2)
        return self.coloured(white, self._random.uniform(0, 9), tilt)

    def _gusts(self, samples: int) -> np.ndarray:
        swell = self._wandering(samples, self._between(0.5, 30) * samples / SAMPLE_RATE)
        return self._hiss(samples) * 10 ** (self._random.uniform(2, 12) * swell / 20)

    def _throb(self, samples: int) -> np.ndarray:
        phase = 2 * np.pi * self._between(1, 50) * np.arange(samples) / SAMPLE_RATE
        return self._hiss(samples) * np.exp(self._random.uniform(0.3, 2) * np.sin(phase))

    def _events(self, samples: int, rate: float, event: Callable[[], np.ndarray]) -> np.ndarray:
        wave, spread = np.zeros(samples), self._random.uniform(0.2, 1)
        for start in self._random.integers(samples, size=2 + int(rate * samples / SAMPLE_RATE)):
            sound = event()[: samples - start] * np.exp(spread * self._random.normal())
            wave[start : start + len(sound)] += sound
        return wave

    def _knocks(self, samples: int) -> np.ndarray:
        decay = self._between(0.001, 0.15)
        fading = np.exp(-np.arange(0, 5, 1 / (decay * SAMPLE_RATE)))
        sounds = [_unit(self.coloured(self._random.normal(size=len(fading)), 10)) for _ in range(4)]
        rate = self._between(1, 40)
        return self._events(samples, rate, lambda: self._random.choice(sounds) * fading)

    def _notes(self, samples: int) -> np.ndarray:
        """Music, hum, whistles and chirps."""
        pitch, seconds = self._between(60, 5000), self._between(0.05, 1.5)
        reach, glide = self._random.uniform(0, 0.6), self._between(0.001, 0.2)
        fall, decay = self._random.uniform(0.3, 2), self._random.uniform(0, 4)

        def note() -> np.ndarray:
            at = np.linspace(0, 1, int(seconds * self._between(0.5, 2) * SAMPLE_RATE), dtype="f4")
            course = reach * self._random.normal() + glide * self._wandering(len(at), 3)
            hertz = (pitch * np.exp(course)).clip(max=7800)
            phase = (2 * np.pi / SAMPLE_RATE * hertz.cumsum() % (2 * np.pi)).astype("f4")
            partials = range(1, min(int(7900 / hertz.max()), 16) + 1)
            tone = sum(np.sin(k * phase) * (self._between(0.3, 1) / k**fall) for k in partials)
            return tone * np.exp(-decay * at) * (30 * at * (1 - at)).clip(max=1)

        return self._events(samples, self._between(0.5, 4) / seconds, note)

    def _babble(self, samples: int) -> np.ndarray:
        talkers = (_unit(self._talker()) for _ in range(round(self._between(1, 16))))
        shifted = (np.roll(wave, self._random.integers(len(wave))) for wave in talkers)
        crowd = sum(np.resize(wave, samples) for wave in shifted)
        return self.coloured(self._in_room(crowd) if self._chance(0.6) else crowd, 3)

    def noise(self, samples: int) -> np.ndarray:
        kinds = self._hiss, self._gusts, self._throb, self._knocks, self._notes, self._babble
        odds = np.array([5, 3, 1, 3, 4, 3])
        chosen = self._random.choice(len(kinds), self._random.integers(1, 4), p=odds / odds.sum())
        return _unit(sum(_unit(kinds[k](samples)) * self._between(0.1, 1) for k in chosen))

    def _in_room(self, wave: np.ndarray) -> np.ndarray:
        """A direct sound, a few echoes, and a tail whose treble dies sooner."""
        seconds = self._between(0.15, 3)
        time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        tail = self._random.normal(size=len(time)) * (time > self._between(0.001, 0.03))
        tail[self._random.integers(30, 1200, 6)] *= self._between(1, 15)
        spectra, damping = spectra_of(tail), self._random.uniform(0, 2.5)
        ages = np.arange(spectra.shape[1]) * _HOP / SAMPLE_RATE / seconds
        tail = wave_of(spectra * 1e-3 ** np.outer(1 + damping * _HERTZ / 8000, ages), len(time))
        response = self.coloured(tail, 2)
        response *= 10 ** (self._random.uniform(-12, 12) / 20) / np.linalg.norm(response)
        response[0] = max(1.0, 1.01 * np.abs(response).max())
        return reverberate(*(torch.from_numpy(x).float() for x in (wave, response))).numpy()

    def _through_a_device(self, wave: np.ndarray) -> np.ndarray:
        heard = self.coloured(wave, self._random.uniform(1, 7), self._random.normal(0, 2.5))
        return _unit(heard) * wave.std()

    def _denoised(self, speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Mask by a power of a smoothed SNR: a blind one, or the true one with errors."""
        wanted, unwanted = spectra_of(speech), spectra_of(noise)
        mixed, noise_power = wanted + unwanted, np.abs(unwanted) ** 2 + 1e-14
        if self._chance(0.7):
            level = np.quantile(noise_power, self._random.uniform(0.4, 0.85), 1, keepdims=True)
            snr, memory = np.abs(mixed) ** 2 / level, 1 - self._between(0.03, 1)
            snr = scipy.signal.lfilter([1 - memory], [1, -memory], snr)
            snr = (snr - self._between(0.5, 3)).clip(min=0)
        else:
            blur = self._between(0.5, 8), self._between(0.5, 8)
            slips = _unit(
                scipy.ndimage.gaussian_filter(self._random.normal(size=mixed.shape), blur)
            )
            snr = scipy.ndimage.gaussian_filter(np.abs(wanted) ** 2 / noise_power, (blur[0] / 2, 1))
            snr *= np.exp(self._random.uniform(0.5, 4) * slips)
        gain = (snr / (snr + self._between(0.5, 5))) ** self._between(0.4, 1.5)
        return wave_of(mixed * gain.clip(min=self._between(0.005, 0.3)), len(speech))

    def __call__(self, clean: np.ndarray) -> np.ndarray:
        """Return `clean` in a new condition."""
        speech = self._in_room(clean) if self._chance(0.3) else clean
        if self._chance(0.1 if speech is clean else 0.7):
            speech = self._through_a_device(speech)
        snr = self._random.triangular(-12, 2, 28) if self._chance(0.93) else 60
        power = speech_power(torch.from_numpy(clean))
        noise = add_noise(0 * speech, self.noise(len(clean)), power, snr)
        if self._chance(0.15):
            band = self._between(100, 600), self._between(2000, 7000)
            taps = scipy.signal.firwin(257, band, pass_zero=False, fs=SAMPLE_RATE)
            speech, noise = (scipy.signal.oaconvolve(x, taps, "same") for x in (speech, noise))
        heard = self._denoised(speech, noise) if self._chance(0.45) else speech + noise
        if self._chance(0.15):
            heard = self._through_a_device(heard)
        if self._chance(0.04):
            heard = heard.clip(*np.array([-1, 1]) * heard.std() * self._between(0.1, 3))
        if self._chance(0.03):
            lost = self._wandering(len(heard), len(heard) / self._between(300, 2000))
            heard = heard * (lost < self._random.uniform(0.3, 1.5))
        return heard.astype(np.float32)
