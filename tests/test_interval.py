"""The 90% interval, against errors whose distribution is known."""

import numpy as np
import pytest

from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.interval import fit_interval, half_width


def conditions(count, noises):
    return [Condition(f"noise {n % noises}", n) for n in range(count)]


def sample(deviation, count, seed):
    generator = np.random.default_rng(seed)
    estimated = generator.uniform(10, 90, count)
    return estimated, estimated + generator.normal(0, deviation(estimated))


@pytest.mark.parametrize("noises, bound", [(4, 2.132), (40, 1.684), (3, 1.664)])
def test_few_noises_widen_it_as_students_tables_say(noises, bound):
    """Under four noises, the 80 conditions count."""
    estimated = np.full(80, 50.0)

    notes = fit_interval(estimated, estimated + np.resize([3, -3], 80), conditions(80, noises))

    assert half_width(notes, 50) == pytest.approx(3 * bound, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "deviation", [lambda x: 9 - x / 12, lambda x: 4 + 0 * x, lambda x: 1 + x / 12]
)
def test_it_holds_as_often_at_low_accuracies_as_at_high_ones(deviation, seed):
    notes = fit_interval(*sample(deviation, 400, seed), conditions(400, 40))
    estimated, real = sample(deviation, 4000, seed + 10)

    held = abs(real - estimated) <= [half_width(notes, x) for x in estimated]

    assert 0.84 < held[estimated < 50].mean() < 0.96 > held[estimated > 50].mean() > 0.84


def test_a_few_rows_do_not_tilt_it_far():
    estimated, real = np.array([10.0, 30, 70, 90]), np.array([10.0, 30, 60, 99])

    notes = fit_interval(estimated, real, conditions(4, 4))

    assert 0.7 < half_width(notes, 20) / half_width(notes, 80) < 1.4


def test_exact_estimates_have_no_width():
    estimated = np.array([0.0, 30, 70, 100])

    assert half_width(fit_interval(estimated, estimated, conditions(4, 4)), 50) == 0


@pytest.mark.parametrize("words", [2, 5, 20, 500])
def test_it_holds_as_often_for_few_words_as_for_many(words):
    """Each word is off by 24 points, which is about what the fitting side shows."""
    generator, estimated = np.random.default_rng(words), np.full(4000, 50.0)
    usual = fit_interval(estimated, estimated + generator.normal(0, 4, 4000), conditions(4000, 99))

    errors = generator.normal(0, 4, 4000) + generator.normal(0, 24, (4000, words)).mean(1)

    assert 0.87 < np.mean(abs(errors) <= half_width(usual, 50, 1 / words)) < 0.93
