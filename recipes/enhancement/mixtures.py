"""Noisy speech for the enhancer: random crops to train on, and fixed sets to judge it on."""

import numpy as np
import torch

from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.audio.mixing import add_noise, draw_noise


def fixed_set(speech, noises, snrs):
    """Give each ``(waveform, text)`` its own noise and SNR, the same every time."""
    generator, items = np.random.default_rng(0), []
    for number, (clean, text) in enumerate(speech):
        noise = draw_noise(noises[number % len(noises)], len(clean), generator)
        snr = snrs[number // len(noises) % len(snrs)]
        noisy = add_noise(clean, noise, speech_power(clean), snr)
        items.append({"id": str(number), "clean": clean, "noisy": noisy, "text": text})
    return items


class RandomCrops(torch.utils.data.IterableDataset):
    """An epoch of crops. Speed, level and the tilt of the noise vary, since the data are few."""

    def __init__(self, speech, noises, hparams):
        self.waves = [(wave, speech_power(wave)) for wave, _ in speech]
        self.noises, self.snrs = noises, hparams["train_snrs"]
        self.samples = round(hparams["crop_seconds"] * SAMPLE_RATE)
        self.count = hparams["steps_an_epoch"] * hparams["batch_size"]
        self.generator = np.random.default_rng(hparams["seed"])

    def __iter__(self):
        return (self.draw() for _ in range(self.count))

    def draw(self):
        generator, samples = self.generator, self.samples
        wave, power = self.waves[generator.integers(len(self.waves))]
        start = generator.integers(max(1, len(wave) - samples))
        clean = wave[start : start + samples]
        clean = torch.nn.functional.pad(clean, (0, samples - len(clean)))
        source = self.noises[generator.integers(len(self.noises))]
        noise = draw_noise(source, round(samples * generator.uniform(0.7, 1.4)), generator)
        noise = torch.nn.functional.interpolate(noise[None, None], samples, mode="linear")[0, 0]
        noise = noise + generator.uniform(-0.95, 0.95) * noise.roll(1)
        noisy = add_noise(clean, noise / noise.std(), power, generator.uniform(*self.snrs))
        gain = 0.05 * 10 ** generator.uniform(-0.5, 0.3) / power**0.5
        return {"id": "crop", "clean": gain * clean, "noisy": gain * noisy}
