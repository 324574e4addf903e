"""The field methods on an open microphone, which mostly hears no one.

    python -m benchmarks.field

It takes pocketsphinx's test points of dictation, but for front ends that give cepstra.
"""

import torch

from benchmarks import accuracy, cases, features, grid, own_speech, recognisers, tasks
from speechbrain_asrperf.audio.detection import LONGEST_UTTERANCE
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.calibration import predict
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.rows import Row

MODEL, FAMILY = recognisers.DEFAULT, "dictation"
GAP, ROOM_TONE = 15 * SAMPLE_RATE, 1e-4


def predictions(row: Row) -> dict:
    bench, stored = accuracy.bench(MODEL), row.inputs(False)
    fits = {name: bench.estimator(f"{name}, no reference", row) for name in FIELD_METHODS}
    clean = own_speech.joined(tasks.users_speech(cases.SIDE, FAMILY), GAP)
    clean += ROOM_TONE * torch.randn(len(clean), generator=torch.Generator().manual_seed(0))
    (pair,) = grid.Point("", "", row.condition).trial([Recording("all", clean)], "probe").pairs()
    seen, wanted = {"separate utterances": {}}, [x for fit in fits.values() for x in fit.inputs]
    for name, most in (("one recording", len(clean)), ("without endpointing", LONGEST_UTTERANCE)):
        trial = clean_trial([Recording(name, wave) for wave in pair.heard.split(most)])
        seen[name] = features.idle(MODEL).hear(trial, None, None, wanted)[0].features
    return {
        f"{method}, {name}": predict(fit, stored | measures)
        for method, fit in fits.items()
        for name, measures in seen.items()
    }


def main() -> None:
    points = [
        row
        for row in accuracy.bench(MODEL).test
        if accuracy.in_group(row, "all") and tasks.family_of(row.task) == FAMILY
        if row.condition.denoiser in grid.FRONT_ENDS[:4]
    ]
    cases.judge_rows("field", MODEL, points, predictions)


if __name__ == "__main__":
    main()
