"""Clean speech that is hard in itself, which distances cannot see."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from speechbrain_asrperf import InputError, calibrate, estimate, measure
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.rows import read_rows, write_rows
from speechbrain_asrperf.estimation.scenes import recordings_of
from speechbrain_asrperf.estimation.strain import loop_losses, strain_features
from tests.conftest import ROOT, STORED, in_a_hall, noisy


def strain(speech):
    return strain_features(clean_trial(recordings_of(speech))).get("strain")


def accuracies(result):
    return [one.accuracy for one in result.conditions]


@pytest.fixture(scope="module")
def words():
    return [(read_audio(one.clean), one.text) for one in probe("words")[::2]]


@pytest.fixture(scope="module")
def task():
    return {"words": [one.text for one in probe("words")], "noise": "pink"}


@pytest.mark.parametrize("seed", range(5))
def test_losses_add_up_to_the_best_of_all_paths(seed):
    scores = np.random.default_rng(seed).normal(size=(6, 2, 2)).astype(np.float32)

    def allowed(path):
        return all(
            (p, i) == (q, j) or (p, i + 1) == (q, j) or (i, j) == (1, 0)
            for (p, i), (q, j) in itertools.pairwise(path)
        )

    paths = filter(allowed, itertools.product(np.ndindex(2, 2), repeat=len(scores)))
    best = max(sum(scores[at, *state] for at, state in enumerate(path)) for path in paths)
    assert -loop_losses(scores).sum() == pytest.approx(best, abs=1e-5)


def untranscribed(*speeches, **options):
    return [estimate(speech=[x for x, _ in speech], **options).conditions[0] for speech in speeches]


def test_sentences_that_were_recorded_in_a_hall_are_not_taken_for_easy(sentences):
    hard = in_a_hall(sentences)
    (real,) = accuracies(measure(speech=hard[:5]))

    usual, own = untranscribed(sentences, hard, text=[text for _, text in hard])

    assert own.in_range and own.low <= max(real, 0) <= own.high
    assert abs(own.accuracy - real) < abs(usual.accuracy - real) / 2


def test_words_that_were_recorded_in_a_hall_widen_the_interval(words, task):
    hard = in_a_hall(words)
    (real,) = accuracies(measure(speech=hard, snr=30, **task))

    usual, own = untranscribed(words, hard, snr=30, **task)

    assert own.in_range and own.low <= real < usual.low


def test_level_pauses_and_one_long_recording_do_not_count(sentences):
    waves, usual = [wave for wave, _ in sentences], strain(sentences)
    padded = [torch.nn.functional.pad(wave, (0, 25 * SAMPLE_RATE)) for wave in waves]

    for speech in ([wave / 500 for wave in waves], padded, [noisy(torch.cat(padded), 1e-4)]):
        assert strain(speech) == pytest.approx(usual, abs=0.08)
    assert strain(in_a_hall(sentences)) > usual + 0.3


def test_too_little_speech_or_a_steady_sound_has_no_strain(sentences):
    assert strain(sentences[:2]) is None
    assert strain([noisy(torch.zeros(30 * SAMPLE_RATE))]) is None


def test_a_calibration_on_hard_speech_does_not_count_it_twice(words, task, tmp_path):
    options = {"speech": in_a_hall(words[:50]), "snr": [None, 20, 10, 0], **task}
    rows, fitted = tmp_path / "rows.csv", tmp_path / "c.json"
    real = accuracies(measure(out=rows, **options))
    calibrate(rows, out=fitted)

    own = estimate(calibration=fitted, method="cepstral", **options)

    assert accuracies(own) == pytest.approx(real, abs=8)
    write_rows(rows, [replace(x, features=x.features | {"strain": 1.3}) for x in read_rows(rows)])
    calibrate(rows, out=fitted)
    other = estimate(calibration=fitted, method="cepstral", **options)
    assert other.conditions[0].low < own.conditions[0].low / 2
    calibrate(rows, out=fitted, form="one-cd")
    assert "strain" not in fitted.read_text()  # The article's forms stay as they were published.


def test_other_languages_and_older_calibrations_get_no_allowance(sentences, tmp_path):
    path = ROOT / "speechbrain_asrperf/data/calibrations/whisper-tiny.json"
    document = json.loads(path.read_text()) | {"version": 3}
    for estimator in document["estimators"]:
        del estimator["notes"]["strain"], estimator["notes"]["misfit"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    options = {"model": "openai/whisper-tiny", "noise": "pink", "snr": 20}

    def both(speech):
        return [
            accuracies(estimate(speech=speech, calibration=x, **options))[0]
            for x in (tmp_path / "old.json", path)
        ]

    (before, after), clear = both(in_a_hall(sentences)), both(sentences)

    assert after < before - 15 and clear[0] == pytest.approx(clear[1], abs=1)
    other = document | {"recogniser": "openai/whisper-tiny:de"}
    other["estimators"] = json.loads(path.read_text())["estimators"]
    (tmp_path / "de.json").write_text(json.dumps(other))
    german = estimate(
        speech=in_a_hall(sentences), calibration=tmp_path / "de.json", language="de", **options
    )
    assert accuracies(german) == [before]


def test_a_file_of_format_version_4_still_opens(words, task):
    """The file is as a release wrote it, and the figures are those that it gave."""
    options = {"speech": in_a_hall(words), "snr": 15, "method": "cepstral", **task}

    (result,) = estimate(calibration=STORED / "calibration-4.json", **options).conditions

    assert [result.accuracy, result.low, result.high] == pytest.approx([66.6, 14.5, 76.1], abs=0.5)


@pytest.mark.parametrize("value", [-2, "x", None, [0]])
def test_damage_to_the_note_is_refused(value, task, tmp_path):
    document = json.loads((STORED / "calibration-4.json").read_text())
    document["estimators"][0]["notes"]["strain"] = value
    (tmp_path / "c.json").write_text(json.dumps(document))

    with pytest.raises(InputError, match=r"c\.json"):
        estimate(calibration=tmp_path / "c.json", **task)
