"""Damage the fitting side's speech, and note which words a teacher still gets. It resumes.

    python -m benchmarks.garbling.lessons [whisper | wav2vec2 | pocketsphinx]

A lesson is 30 s of utterances, each in a condition of its own.
"""

import sys
from functools import cache

import numpy as np
import scipy
import torch

from benchmarks import corpus
from benchmarks.cutting import word_spans
from benchmarks.garbling import teachers
from benchmarks.garbling.damage import Damage
from speechbrain_asrperf.acoustics.whisper import MAX_SECONDS
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.mfcc import Mfcc
from speechbrain_asrperf.files import replacing

SEEDS = {"pocketsphinx": range(2000, 2300), "wav2vec2": range(1000, 1240), "whisper": range(800)}
"""In the order of the network's outputs."""
_SETS = "librispeech_test_clean", "librispeech_test_other", "cmu_arctic"
_LONGEST = 12 * SAMPLE_RATE
_MFCC = Mfcc()


@cache
def utterances() -> list[tuple[np.ndarray, list[tuple[str, int, int]]]]:
    """Return the waveforms, with the frames of their words."""
    found = [(read_audio(x.clean).numpy(), word_spans(x)) for x in corpus.speech("fit", *_SETS)]
    return [(wave, spans) for wave, spans in found if spans and len(wave) <= _LONGEST]


@torch.no_grad()
def lesson(seed: int, teacher: teachers.Teacher) -> list[dict]:
    """Return each utterance's number and two log mel spectra, and its words' frames and chances."""
    torch.manual_seed(seed)
    generator, speech = np.random.default_rng(seed), utterances()
    damage = Damage(generator, lambda: speech[generator.integers(len(speech))][0])
    room, parts, heard, texts = MAX_SECONDS * SAMPLE_RATE, [], [], []
    for number in generator.permutation(len(speech))[:60]:
        (wave, spans), stretch = speech[number], generator.integers(18, 23)  # For more voices.
        if len(wave) * stretch / 20 + 1 > room:
            continue
        clean = damage.coloured(scipy.signal.resample_poly(wave, stretch, 20), 2).astype(np.float32)
        pair = torch.from_numpy(np.stack([x * 0.05 / x.std() for x in (clean, damage(clean))]))
        log_mel = (_MFCC.mel_power(pair) + 1e-14).log().half()
        frames = torch.tensor([span[1:] for span in spans]) * stretch // 20
        parts.append({"utterance": int(number), "log_mel": log_mel, "frames": frames})
        room, heard, texts = room - len(clean), [*heard, pair[1]], [*texts, [x[0] for x in spans]]
    chances = teacher(heard, texts).split([*map(len, texts)])
    return [part | {"chances": x.clone()} for part, x in zip(parts, chances, strict=True)]


def lessons(name: str) -> list[dict]:
    """Return the utterances of all a teacher's lessons, after giving those that are missing."""
    paths = {seed: corpus.WORK / "lessons" / f"{seed}.pt" for seed in SEEDS[name]}
    if missing := [seed for seed, path in paths.items() if not path.exists()]:
        with getattr(teachers, name)() as teacher:
            for seed in missing:
                with replacing(paths[seed]) as temporary:
                    torch.save(lesson(seed, teacher), temporary)
    return [part for path in paths.values() for part in torch.load(path)]


if __name__ == "__main__":
    for each in sys.argv[1:] or SEEDS:
        lessons(each)
