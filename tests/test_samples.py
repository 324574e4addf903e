"""The shipped calibration must suit any sample of a user's speech, and not just one."""

from collections import defaultdict

import numpy as np

from benchmarks.grid import Point
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import ROOT


def test_lists_are_not_calibrated_to_the_luck_of_one_sample():
    shipped = Calibration.shipped_for("pocketsphinx/en-us")
    (estimator,) = shipped.choices(Kind(connected=False), False, "rehearsal")
    errors = defaultdict(list)
    for row in read_rows(ROOT / "benchmarks/results/pocketsphinx/rows-fit.csv"):
        if "rehearsed_list_errors" in row.features:
            turn = Point("fit", row.task, row.condition).in_turn().turn
            errors[turn].append(predict(estimator, row.inputs(False)).accuracy - row.accuracy)

    biases = [np.mean(some) for some in errors.values()]

    assert len(biases) == 8 and abs(np.median(biases)) < 1
