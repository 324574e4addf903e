"""Rehearsal on the user's speech when it is one long recording, or has no transcripts.

    python -m benchmarks.own_speech [pocketsphinx | wav2vec2]

It takes the shipped calibration, and every other condition of the test side. A run resumes.
"""

import sys
from dataclasses import replace
from functools import cache, lru_cache

import torch

from benchmarks import accuracy, cases, features, grid, recognisers, tasks
from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.calibration import predict
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.tables import read_table, write_table

JOINED, UNTRANSCRIBED = "one recording", "no transcripts"
REHEARSAL, CEPSTRAL = "rehearsal, own speech", "cepstral, own speech"
LEVEL = 0.05


@cache
def speech(family: str, form: str) -> list[Recording]:
    recordings = tasks.users_speech(cases.SIDE, family)
    if form == UNTRANSCRIBED:
        return [replace(one, text=None) for one in recordings]
    waves = [read_audio(one.clean) for one in recordings]
    joined = torch.cat([LEVEL * wave / speech_power(wave) ** 0.5 for wave in waves])
    return [Recording("all", joined, " ".join(one.text for one in recordings))]


def trial(family: str, form: str, condition: Condition):
    return grid.Point("", "", condition).trial(speech(family, form), "probe")


@cache
def probe(model: str, family: str, form: str):
    listener = replace(features.idle(model), transcribes=form == UNTRANSCRIBED)
    return listener.probe(trial(family, form, Condition()))


@lru_cache(maxsize=8)
def heard(model: str, family: str, form: str, condition: Condition):
    return features.idle(model).hear(trial(family, form, condition), probe(model, family, form), {})


def predictions(model: str, row: Row) -> dict:
    bench, family, stored = accuracy.bench(model), tasks.family_of(row.task), row.inputs(False)
    estimator = bench.estimator(REHEARSAL, row)
    found = {x: predict(bench.estimator(x, row), stored) for x in (CEPSTRAL, REHEARSAL)}
    listeners = features.listeners(grid.Point(cases.SIDE, row.task, Condition(), model))
    for form in (JOINED, UNTRANSCRIBED):
        observation, frames = heard(model, family, form, row.condition)
        spliced = probe(model, family, form)
        rehearsals = [x.rehearsal(spliced) for x in listeners if x.task]
        rehearsed = features.mean([x(frames, estimator.inputs)[0] for x in rehearsals] or [{}])
        found[form] = predict(estimator, stored | observation.features | rehearsed, spliced.doubt)
    return found


def main(model: str = recognisers.DEFAULT) -> None:
    path = recognisers.results(model) / "own-speech.csv"
    rows = [row for _, row in read_table(path)] if path.exists() else []
    points = [row for row in accuracy.bench(model).test if accuracy.in_group(row, "all")]
    conditions = sorted({point.condition for point in points}, key=str)[::2]
    for point in (x for condition in conditions for x in points if x.condition == condition):
        if (case := f"{point.task} {point.condition}") not in {row["case"] for row in rows}:
            rows += [
                {"case": case, "truth": max(point.accuracy, 0), "method": method}
                | {key: round(getattr(x, key), 1) for key in cases.NUMBERS[1:]}
                for method, x in predictions(model, point).items()
            ]
            write_table(path, list(rows[0]), rows)
    cases.show(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
