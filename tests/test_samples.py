"""A calibration must suit any sample of a user's speech and text, and not just one."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.grid import Point
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.fitting import FORMS, cross_validate, fit_estimators
from speechbrain_asrperf.estimation.kind import SENTENCES, Kind
from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import ROOT


@cache
def rehearsed(kind):
    rows = read_rows(ROOT / "benchmarks/results/pocketsphinx/rows-fit.csv")
    return [row for row in rows if row.kind == kind and "rehearsed_sawer" in row.features]


@pytest.mark.parametrize("kind", [Kind(connected=False), SENTENCES], ids=["lists", "dictation"])
def test_no_sample_lends_the_shipped_calibration_its_luck(kind):
    estimator = Calibration.shipped_for("pocketsphinx/en-us").choices(kind, False, "rehearsal")[0]
    errors = defaultdict(list)
    for row in rehearsed(kind):
        turn = Point("fit", row.task, row.condition).in_turn().turn
        errors[turn].append(predict(estimator, row.inputs(False)).accuracy - row.accuracy)

    biases = [np.mean(some) for some in errors.values()]

    assert len(biases) == 8 and abs(np.median(biases)) < 1


def test_the_smallest_task_stays_in_every_fold_whatever_text_is_said():
    rows, form = rehearsed(SENTENCES), FORMS["garbled-modulation-blurred"]
    size = {row.task: row.features["smr_perplexity"] for row in rows}
    alike = [replace(x, features=x.features | {"smr_perplexity": size[x.task]}) for x in rows]

    assert len({row.features["smr_perplexity"] for row in rows}) > 2 * len(size)
    assert cross_validate(form, rows, False) == pytest.approx(cross_validate(form, alike, False))


@pytest.mark.parametrize("connected", [False, True])
def test_the_length_of_words_is_fitted_only_for_lists(connected):
    names = ("rehearsed_sawer", "rehearsed_pause_loss", "rehearsed_brevity")
    drawn = np.random.default_rng(0).uniform([30, 1, 0.34], [60, 2, 0.4], (24, 3)).tolist()
    rows = [
        replace(
            row,
            connected=connected,
            accuracy=200 - x[0] - 300 * x[2],
            features=dict(zip(names, x, strict=True)),
        )
        for row, x in zip(rehearsed(SENTENCES), drawn, strict=False)
    ]

    (chosen,) = fit_estimators(rows)

    assert ("rehearsed_brevity" in chosen.inputs) != connected
    assert "rehearsed_brevity" in fit_estimators(rows, "rehearsal-insertions")[0].inputs
