"""Estimates for a text that has words which the recogniser cannot hear."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from speechbrain_asrperf import EstimatedAccuracyStats, InputError, estimate, measure
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.fitting import estimates, fit_estimators
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.estimation.unknown_words import unknown_cost
from speechbrain_asrperf.language.task import read_task
from tests.conftest import INPUTS, STORED, noisy, word_loop

LM = INPUTS / "lm" / "clean.arpa"
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "cat"]
METHODS = ["rehearsal", "cepstral"]


@pytest.mark.parametrize("method", METHODS)
def test_an_unlisted_entry_costs_just_itself(method):
    options = {"words": WORDS, "noise": "pink", "snr": [30, 10], "method": method}

    known, half = (
        estimate(text=text, **options).conditions for text in (WORDS, WORDS + ["house"] * 11)
    )

    assert [x.accuracy for x in half] == pytest.approx([x.accuracy / 2 for x in known], abs=0.05)
    assert all(x.in_range and x.high <= 50 for x in half)


@pytest.mark.parametrize("method", METHODS)
def test_in_sentences_the_interval_holds_what_pocketsphinx_makes_of_them(
    method, sentences, tmp_path
):
    text = [line for _, line in sentences]
    words = sorted(set(" ".join(text).split()))
    lm = word_loop(tmp_path / "lm.arpa", [word for n, word in enumerate(words) if n % 3])

    (real,) = measure(lm=lm, speech=sentences).conditions
    (guess,) = estimate(lm=lm, text=text, method=method).conditions

    assert guess.in_range and guess.low < real.accuracy < guess.high
    assert abs(guess.accuracy - real.accuracy) < 15


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", [{"lm": LM}, {"words": [*WORDS, "stop"]}])
def test_no_estimate_passes_the_share_of_known_words(task, method):
    # The unknown word is short, so it costs one error in a sentence too. Two known words are said,
    # because one alone is out of range.
    options = {"text": ["cat", "cat", "stop", "ox"], "noise": "pink", "snr": 40}

    (result,) = estimate(**task, **options, method=method).conditions

    assert 55 < result.accuracy <= result.high == 75


@pytest.mark.parametrize(
    "text, cost", [("the cat", 1), ("the cat sat ox", 1), ("the zorblatty cat", 1.2 * 9 / 3)]
)
def test_a_long_unknown_word_costs_more_in_a_sentence_but_not_in_a_list(text, cost):
    assert unknown_cost(read_task(None, LM, [text])) == pytest.approx(cost)
    assert unknown_cost(read_task(WORDS, None, ["cat", "zorblatty"])) == 1


def rows(ceilings):
    """Accuracy is the square of the known share, times a curve of the known words' errors."""
    made = []
    for n, right in enumerate(np.linspace(0.1, 0.9, 24)):
        share = ceilings[n % len(ceilings)] / 100
        features = {"rehearsed_sawer": 100 * (1 - share * right), "ceiling": 100 * share}
        features["unknown_cost"] = 2
        accuracy = 100 * share**2 * right
        made.append(Row("mine", "t", True, Condition(f"n{n % 5}", n), accuracy, 1, 500, features))
    return made


def test_a_fit_carries_over_to_other_shares_with_a_wider_interval():
    (fitted,) = fit_estimators(rows([100, 90, 80]))
    others = rows([50])

    inside, past = (predict(fitted, rows([x])[12].features) for x in (85, 50))

    assert estimates(fitted, others, False) == pytest.approx([x.accuracy for x in others], abs=0.5)
    assert inside.high - inside.low < 2 and past.high - past.low > 10 and not past.outside


def test_a_fit_to_one_task_is_as_good_whatever_its_unknown_words_cost():
    cheap = [replace(row, accuracy=row.accuracy / 0.6) for row in rows([60])]

    (fitted,) = fit_estimators(cheap)

    assert estimates(fitted, cheap, False) == pytest.approx([x.accuracy for x in cheap], abs=1.5)


def test_rows_with_an_impossible_ceiling_are_refused():
    with pytest.raises(InputError, match="percentage of known words"):
        fit_estimators(rows([100, 110]))


def test_the_articles_form_and_rows_without_a_ceiling_are_fitted_as_they_are():
    both = [replace(x, features=x.features | {"cd_speech": x.accuracy}) for x in rows([100, 80])]
    mixed = [replace(both[0], features={"rehearsed_sawer": 90.0}), *rows([100, 80])]

    assert fit_estimators(both, "one-cd")[0].ceilings is None
    assert fit_estimators(mixed)[0].ceilings is None


@pytest.mark.parametrize("method", METHODS)
def test_a_calibration_of_format_version_1_stops_at_the_share_of_known_words(method):
    options = {"words": WORDS, "text": ["seven", "house"], "snr": 40, "method": method}

    (result,) = estimate(calibration=STORED / "calibration-1.json", **options).conditions

    assert 35 < result.accuracy <= result.high == 50


def test_so_does_each_utterance_in_the_training_metric():
    task = {"words": WORDS, "text": ["seven", "house"]}
    stats = EstimatedAccuracyStats(calibration=STORED / "calibration-1.json", **task)
    clean = read_audio(probe("sentences")[0].clean).expand(2, -1)

    stats.append(["clean", "noisy"], torch.stack([clean[0], noisy(clean[0], 0.3)]), clean)
    stats.summarize()

    assert stats.ids == ["noisy", "clean"] and stats.scores[0] < stats.scores[1] == 50


def test_a_file_of_format_version_2_still_opens():
    """The file is as a release wrote it, and the figures are those that it gave."""
    options = {"lm": LM, "text": ["the cat sat", "the house"], "noise": "pink", "snr": 20}

    (result,) = estimate(calibration=STORED / "calibration-2.json", **options).conditions

    assert [result.accuracy, result.low, result.high] == pytest.approx([54.6, 35.1, 74.1], abs=0.3)


@pytest.mark.parametrize(
    "damage", [{"lowest": 0}, {"highest": "x"}, {"highest": None}, {"more": 1}]
)
def test_damage_to_that_part_is_refused(damage, tmp_path):
    document = json.loads((STORED / "calibration-2.json").read_text())
    document["estimators"][0]["ceilings"] |= damage
    (tmp_path / "c.json").write_text(json.dumps(document))

    with pytest.raises(InputError, match="damaged"):
        Calibration.load(tmp_path / "c.json")
