"""The joint method, which judges a Sphinx model's field recordings."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool1d

from speechbrain_asrperf import InputError, calibrate, estimate, measure
from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.estimation.calibration import Calibration, method_of, predict
from speechbrain_asrperf.estimation.field import FIELD_METHODS, FieldMeasures
from speechbrain_asrperf.estimation.fitting import fit_estimators
from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import INPUTS, ROOT, STORED, noisy

WORDS = INPUTS / "words" / "clean.txt"
RESULTS = ROOT / "benchmarks" / "results" / "pocketsphinx"
EVERY_MEASURE = [name for names in FIELD_METHODS.values() for name in names]


def measures(waves, wanted=EVERY_MEASURE):
    pooled = FieldMeasures(wanted, model := SphinxRecogniser())
    for wave in waves:
        pooled.add(wave, model.features(wave))
    return pooled.means()


def test_the_estimate_follows_real_dictation(sentences):
    text = [text for _, text in sentences[:8]]
    for level in (0.02, 0.25):
        recordings = [(noisy(x, level * x.std()), said) for x, said in sentences[:8]]

        (real,) = measure(noisy=recordings).conditions
        result = estimate(noisy=recordings, text=text)

        assert result.method == "joint"
        assert result.conditions[0].low < real.accuracy < result.conditions[0].high


def gated(wave):
    """Silence what is far below the mean power, as a noise gate does, and add a faint noise."""
    power = avg_pool1d(wave.square()[None], 321, 1, 160)
    gain = avg_pool1d((power > 0.1 * power.mean()).float(), 161, 1, 80)[0]
    return noisy(wave * gain, wave.std() / 100)


def test_the_share_of_vowels_shows_a_noise_gate(sentences):
    recordings = [(gated(wave), text) for wave, text in sentences]
    options = {"noisy": recordings, "text": [text for _, text in sentences]}

    (real,) = measure(noisy=recordings).conditions
    (ours,), (by_strain,) = (
        estimate(**options, calibration=file).conditions
        for file in (None, STORED / "calibration-5-joint.json")
    )

    assert abs(ours.accuracy - real.accuracy) < abs(by_strain.accuracy - real.accuracy) - 2
    assert ours.low < real.accuracy < ours.high


def test_a_model_with_other_phones_is_fitted_without_vowels(sentences):
    model, wave = SphinxRecogniser(), sentences[0][0]
    renamed = replace(model.topology, phones=tuple(f"_{x}" for x in model.topology.phones))
    other = SimpleNamespace(scores_of=model.scores_of, topology=renamed)
    pooled = FieldMeasures(["joint_vowels"], other)
    pooled.add(wave, model.features(wave))
    vowels = {"joint_vowels": pooled.means()["joint_vowels"]}
    rows = read_rows(RESULTS / "rows-speakers.csv")

    fits = fit_estimators([replace(row, features=row.features | vowels) for row in rows])

    assert "joint" in map(method_of, fits)
    assert not any("joint_vowels" in fit.inputs for fit in fits)


def test_noise_in_the_pauses_is_not_taken_for_speech(spoken_words):
    short, long = (
        measures(noisy(torch.nn.functional.pad(x, (n, n)), x.std() / 10) for x, _ in spoken_words)
        for n in (2000, 16000)
    )
    joint, alone = (abs(long[x] / short[x] - 1) for x in ("joint_entropy", "entropy"))

    assert joint < alone / 2
    assert long["speech_seconds"] == pytest.approx(short["speech_seconds"], rel=0.2)


@pytest.mark.parametrize("method", FIELD_METHODS)
def test_a_methods_measures_are_the_same_beside_the_others(method, sentences):
    waves, names = [wave for wave, _ in sentences[:2]], FIELD_METHODS[method]

    alone, together = measures(waves, names[:1]), measures(waves)

    assert [alone[name] for name in names] == [together[name] for name in names]


@pytest.mark.parametrize("wave", [torch.zeros(1600), torch.ones(1600), torch.eye(1600)[800]])
def test_any_waveform_gives_numbers(wave):
    assert np.isfinite([*measures([wave]).values()]).all()


def test_it_is_the_most_accurate_field_method_on_the_test_side():
    rows = read_rows(RESULTS / "rows-test.csv")
    calibration = Calibration.shipped_for(rows[0].recogniser)

    def error(method, row):
        fit = calibration.choices(row.kind, False, method)[0]
        return predict(fit, row.features).accuracy - max(row.accuracy, 0)

    squares = {method: sum(error(method, row) ** 2 for row in rows) for method in FIELD_METHODS}

    assert min(squares, key=squares.get) == "joint"


def test_calibrate_reports_the_fit_that_estimate_takes(sentences, tmp_path):
    result = calibrate(RESULTS / "rows-speakers.csv", tmp_path / "fit.json")
    taken = estimate(noisy=sentences[:3], calibration=tmp_path / "fit.json").method

    assert {fit.method for fit in result.fits} == set(FIELD_METHODS)
    assert [fit.rmse for fit in result.fits if fit.method == taken] == [pytest.approx(result.rmse)]


def test_another_recogniser_is_told_its_method(sentences):
    with pytest.raises(InputError, match=r"Sphinx.*Use apparent"):
        estimate(noisy=sentences[:1], model="openai/whisper-tiny", method="joint")


def test_a_calibration_without_the_method_keeps_its_own(sentences):
    result = estimate(noisy=sentences[:3], calibration=STORED / "calibration-5-apparent.json")

    assert result.method == "apparent" and result.conditions[0].accuracy > 50


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("joint", {}, [62.75, 47.47, 7.31, 8.3]),
        ("joint", {"words": WORDS}, [80.43, 75.53, 18.83, 38.18]),
        ("vowels", {}, [62.94, 39.27, 8.91, 5.81]),
    ],
)
def test_stored_calibrations_keep_their_meaning(name, task, expected):
    """The file is as a release wrote it. Never make it again."""
    options = {"noise": "pink", "snr": [20, 5], "denoiser": ["none", "wiener"], "method": "joint"}

    result = estimate(calibration=STORED / f"calibration-5-{name}.json", **task, **options)

    assert [x.accuracy for x in result.conditions] == pytest.approx(expected, abs=0.1)
