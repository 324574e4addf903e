"""Rehearsal on the user's speech when it is one long recording, or has no transcripts.

    python -m benchmarks.own_speech [pocketsphinx | wav2vec2]

It takes the shipped calibration, and every other condition of the test side. A run resumes.
"""

import math
import sys
from dataclasses import replace
from functools import cache, lru_cache, partial

import torch
from torch.nn.functional import pad

from benchmarks import accuracy, cases, features, grid, recognisers, tasks
from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.calibration import Prediction, predict
from speechbrain_asrperf.estimation.conditions import Condition, clean_trial
from speechbrain_asrperf.estimation.lengths import length_doubt, paired_words, single_words
from speechbrain_asrperf.estimation.misfit import MISFIT
from speechbrain_asrperf.estimation.probing import sample_doubt
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.language.task import Task

JOINED, UNTRANSCRIBED = "one recording", "no transcripts"
CUT, PAIRS, WHOLE = "sentences, cut", "sentences, cut afterwards", "sentences, whole"
WORDS = "single words"
REHEARSAL, CEPSTRAL = "rehearsal, own speech", "cepstral, own speech"
LEVEL = 0.05


@cache
def given(family: str, form: str) -> list[Recording]:
    """Return what the user brings."""
    family = "dictation" if form in (CUT, PAIRS, WHOLE) else "cut" if form == WORDS else family
    recordings = tasks.users_speech(cases.SIDE, family)
    if form == JOINED:
        return [Recording("all", joined(recordings), " ".join(one.text for one in recordings))]
    return [replace(one, text=None) for one in recordings] if form == UNTRANSCRIBED else recordings


def at_list():
    return replace(features.idle(recognisers.DEFAULT), task=Task.from_list({"yes": 1.0}))


@cache
def speech(family: str, form: str) -> list[Recording]:
    """Return what goes through the condition. `WHOLE` is the baseline of leaving it uncut."""
    if form in (JOINED, CUT) and not tasks.is_connected(family):
        return single_words(at_list(), clean_trial(given(family, form))).recordings
    return given(family, form)


def joined(recordings: list[Recording], gap: int = 0) -> torch.Tensor:
    """Return utterances one after another, at one level."""
    waves = (read_audio(one.clean) for one in recordings)
    return torch.cat([pad(LEVEL * wave / speech_power(wave) ** 0.5, (0, gap)) for wave in waves])


@lru_cache(maxsize=16)
def trial(family: str, form: str, condition: Condition):
    whole = grid.Point("", "", condition).trial(speech(family, form), "probe")
    return paired_words(at_list(), whole) if form == PAIRS else whole


@cache
def listener(model: str, family: str, form: str):
    """Return one that keeps what it finds out about this speech."""
    return replace(features.idle(model), transcribes=form == UNTRANSCRIBED)


def probe(model: str, family: str, form: str):
    return listener(model, family, form).probe(trial(family, form, Condition()))


@lru_cache(maxsize=8)
def heard(model: str, family: str, form: str, condition: Condition):
    return features.idle(model).hear(trial(family, form, condition), probe(model, family, form), {})


def prediction(model: str, row: Row, form: str) -> Prediction:
    bench, family = accuracy.bench(model), tasks.family_of(row.task)
    estimator = bench.estimator(REHEARSAL, row)
    listeners = features.listeners(grid.Point(cases.SIDE, row.task, Condition(), model))
    observation, frames = heard(model, family, form, row.condition)
    spliced = probe(model, family, form)
    rehearsals = [x.rehearsal(spliced) for x in listeners if x.task]
    rehearsed = features.mean([x(frames, estimator.inputs)[0] for x in rehearsals] or [{}])
    own, clean = listener(model, family, form), trial(family, form, Condition())
    inputs = row.inputs(False) | observation.features | rehearsed | own.strain(clean)
    if inputs.pop(MISFIT, None) is not None:
        inputs |= own.misfit(clean)
    doubts = sample_doubt(spliced, row.kind), length_doubt(listeners[0], given(family, form))
    blindness = bench.blindness(REHEARSAL, row, decoded=form == UNTRANSCRIBED)
    return predict(estimator, inputs, math.hypot(*doubts), blindness)


def predictions(model: str, row: Row) -> dict:
    found = {x: accuracy.bench(model).prediction(x, row) for x in (CEPSTRAL, REHEARSAL)}
    return found | {form: prediction(model, row, form) for form in (JOINED, UNTRANSCRIBED)}


def points(model: str) -> list[Row]:
    rows = [row for row in accuracy.bench(model).test if accuracy.in_group(row, "all")]
    conditions = sorted({row.condition for row in rows}, key=str)[::2]
    return [row for condition in conditions for row in rows if row.condition == condition]


def main(model: str = recognisers.DEFAULT) -> None:
    cases.judge_rows("own-speech", model, points(model), partial(predictions, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
