"""Train the network of apparent garbling, and write its weights into the package.

    python -m benchmarks.garbling.apparent

Its teacher is the network that does see the clean speech, so nothing is decoded. It needs the
fitting side's deployed denoisers: it learns what a real one leaves only from real ones. Making the
lessons resumes.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.utils.rnn import pad_sequence

from benchmarks import corpus, deployed
from benchmarks.garbling import descent
from benchmarks.garbling.damage import Damage, spectra_of, wave_of
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.distortion import apparent, network
from speechbrain_asrperf.distortion.cepstral import (
    DISTANCES,
    CepstralDistance,
    chances_lost,
    mean_distances,
)
from speechbrain_asrperf.files import replacing

SPOKEN, SPEECHLESS = range(72), range(72, 80)  # The seeds of the lessons.
PIECES, EPOCHS = 500, 7
_SETS = "librispeech_test_clean", "librispeech_test_other", "cmu_arctic"
_NOISIER_SETS = "an4", "speech_commands_test"
_DISTANCE = CepstralDistance(max_delay_s=0)


class Example(NamedTuple):
    """A damaged piece. Each frame has a target for each of `APPARENT`."""

    pictures: torch.Tensor
    targets: torch.Tensor


class NeuralDamage(Damage):
    """Most denoisers are deployed ones: at any level, gentler or harsher, or run backwards."""

    def _denoised(self, speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
        if self._chance(0.3):
            return super()._denoised(speech, noise)
        process = deployed.denoiser(self._random.choice(deployed.NAMES["fit"]))
        mixed, way = speech + noise, -1 if self._chance(0.15) else 1
        mixed *= self._between(0.02, 0.1) / mixed.std()
        output = process(torch.tensor(mixed[::way].astype("f4"))).numpy()[::way].copy()
        if self._chance(0.6):
            return output
        before, after = spectra_of(mixed), spectra_of(output)
        gain = (abs(after) / (abs(before) + 1e-9)).clip(1e-4, 1)
        return wave_of(after * gain ** self._random.uniform(-0.5, 0.6), len(mixed))


@torch.no_grad()
def lesson(seed: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Return pieces of 0.5 to 8 s, each in a changed voice and a condition of its own.

    In a lesson without speech, made-up noises take the place of all voices.
    """
    generator, made = np.random.default_rng(seed), []

    def talker() -> np.ndarray:
        if seed in SPEECHLESS:
            return Damage(generator, partial(generator.normal, size=10**5)).noise(8 * SAMPLE_RATE)
        recordings = corpus.speech("fit", *(_SETS if generator.random() < 0.7 else _NOISIER_SETS))
        return read_audio(recordings[generator.integers(len(recordings))].clean).numpy()

    damage = NeuralDamage(generator, talker)
    for _ in range(PIECES):
        wave, samples = talker(), int(SAMPLE_RATE / 2 * 16 ** generator.random())
        wave = wave[generator.integers(max(len(wave) - samples, 0) + 1) :][:samples]
        wave = damage.coloured(scipy.signal.resample_poly(wave, generator.integers(17, 24), 20), 2)
        pauses = generator.exponential(SAMPLE_RATE * generator.choice([0, 0, 0, 0.25, 0.25, 1]), 2)
        clean = np.pad(wave, pauses.astype(int)).astype(np.float32)
        if not clean.any():
            continue
        pair = torch.from_numpy(
            np.stack([x / (20 * x.std() + 1e-12) for x in (damage(clean), clean)])
        )
        mels = _DISTANCE.mfcc.mel_power(pair)
        spectra = _DISTANCE.floored(*mels.split(1), torch.tensor([mels.shape[1]]))
        distances = mean_distances(_DISTANCE.sums(*pair.split(1), costly=False))[0]
        unrest = distances[DISTANCES.index("delta_nonspeech")].sqrt().expand(1, mels.shape[1])
        targets = torch.cat([spectra.speech * (seed in SPOKEN), chances_lost(spectra)[0], unrest])
        made.append((apparent.levels(apparent.mel_power(pair[0])).half(), targets.T.half()))
    return made


def examples(seed: int) -> list[Example]:
    path = corpus.WORK / "apparent" / f"{seed}.pt"
    if not path.exists():
        with replacing(path) as temporary:
            torch.save(lesson(seed), temporary)
    return [Example(*piece) for piece in torch.load(path)]


def losses(batch: list[Example], weights: network.Weights) -> torch.Tensor:
    """Return the errors in the garbling of speech, in telling speech, and in the unrest."""
    spectra, targets = (pad_sequence(x, True).float() for x in zip(*batch, strict=True))
    valid = pad_sequence([torch.ones(len(one.targets)) for one in batch], True)
    outputs = network.run(apparent.pictures(spectra, valid), valid, weights).mT
    errors = cross_entropy(outputs[..., :-1], targets[..., :-1], reduction="none")
    weighted = (
        (errors[..., 1:].sum(2), targets[..., 0]),
        (0.3 * errors[..., 0], valid),
        (0.1 * (outputs - targets)[..., -1].square(), valid),
    )
    return torch.stack([(error * weight).sum() / (weight.sum() + 1) for error, weight in weighted])


def main() -> None:
    held, *training = map(examples, [*SPOKEN, *SPEECHLESS])
    torch.manual_seed(0)
    pieces = [piece for some in training for piece in some]
    descent.train(apparent.SHAPES, losses, pieces, [held], EPOCHS, apparent.WEIGHTS)


if __name__ == "__main__":
    main()
