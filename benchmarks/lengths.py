"""Rehearsal on speech unlike the task: sentences for a list, and single words for sentences.

    python -m benchmarks.lengths [pocketsphinx | wav2vec2]

The speech is LibriSpeech's, whole or cut. The points are those of `own_speech` that have
LibriSpeech or Speech Commands. A run resumes.
"""

import math
import sys
from dataclasses import replace
from functools import cache, lru_cache, partial

from benchmarks import accuracy, cases, features, grid, own_speech, recognisers, tasks
from benchmarks.own_speech import REHEARSAL
from speechbrain_asrperf.estimation.calibration import predict
from speechbrain_asrperf.estimation.conditions import Condition, clean_trial
from speechbrain_asrperf.estimation.lengths import length_doubt, single_words
from speechbrain_asrperf.estimation.misfit import MISFIT
from speechbrain_asrperf.estimation.probing import sample_doubt
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.language.task import Task

CUT, WHOLE, WORDS = "sentences, cut", "sentences, whole", "single words"


@cache
def speech(model: str, form: str) -> list:
    recordings = tasks.users_speech(cases.SIDE, "cut" if form == WORDS else "dictation")
    if form != CUT:
        return recordings
    listener = replace(features.idle(model), task=Task.from_list({"yes": 1.0}))
    return single_words(listener, clean_trial(recordings)).recordings


@cache
def listener(model: str, form: str):
    """Return one that keeps what it finds out about this speech."""
    return replace(features.idle(model))


@lru_cache(maxsize=4)
def heard(model: str, form: str, condition: Condition):
    trial = grid.Point("", "", condition).trial(speech(model, form), "probe")
    probe = listener(model, form).probe(trial)
    return trial, probe, *listener(model, form).hear(trial, probe, {})


def predictions(model: str, row: Row) -> dict:
    bench, family = accuracy.bench(model), tasks.family_of(row.task)
    found = {x: bench.prediction(x, row) for x in (REHEARSAL, "rehearsal, built-in probe")}
    estimator = bench.estimator(REHEARSAL, row)
    at_task = features.listeners(grid.Point(cases.SIDE, row.task, Condition(), model))
    for form in [WORDS] if row.connected else [CUT, WHOLE]:
        trial, probe, observation, frames = heard(model, form, row.condition)
        rehearsed = [x.rehearsal(probe)(frames, estimator.inputs)[0] for x in at_task]
        inputs = {name: x for name, x in row.inputs(False).items() if name != MISFIT}
        inputs |= observation.features | features.mean(rehearsed)
        inputs |= listener(model, form).strain(trial)
        doubt = math.hypot(
            sample_doubt(probe, row.kind), length_doubt(at_task[0], trial.recordings)
        )
        found[form] = predict(estimator, inputs, doubt, bench.blindness(REHEARSAL, row))
    return {f"{family}: {name}": x for name, x in found.items()}


def main(model: str = recognisers.DEFAULT) -> None:
    points = [
        row
        for row in own_speech.points(model)
        if tasks.family_of(row.task) != "digits" and not row.kind.open_vocabulary
    ]
    cases.judge_rows("lengths", model, points, partial(predictions, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
