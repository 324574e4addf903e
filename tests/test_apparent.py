"""The apparent method, which judges recordings that have no clean speech."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from speechbrain_asrperf import calibrate, estimate, measure
from speechbrain_asrperf.audio.builtin import builtin_noise
from speechbrain_asrperf.audio.mixing import telephone_band
from speechbrain_asrperf.distortion.apparent import APPARENT, apparent_sums
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.field import FieldMeasures
from speechbrain_asrperf.estimation.rows import read_rows, write_rows
from tests.conftest import INPUTS, ROOT, STORED, noisy
from tests.test_garbling import garbled

WORDS = INPUTS / "words" / "clean.txt"
RESULTS = ROOT / "benchmarks" / "results"
WHISPER = "openai/whisper-tiny"


def apparent(waves):
    """Return the three guesses at garbling."""
    measures = FieldMeasures(APPARENT)
    for wave in waves:
        measures.add(wave)
    return [measures.means()[name] for name in APPARENT[1:4]]


@pytest.fixture(scope="module")
def clean(sentences):
    return [wave for wave, _ in sentences[:6]]


@pytest.mark.parametrize("level", [0.03, 0.3, 1, 3])
def test_the_guess_is_near_what_the_clean_speech_shows(clean, level):
    degraded = [noisy(x, level * x.std()) for x in clean]

    assert apparent(degraded) == pytest.approx(garbled(degraded, clean).tolist(), abs=15)


@pytest.mark.parametrize("seed", range(3))
def test_gain_and_digital_silence_change_little(clean, seed):
    generator = np.random.default_rng(seed)
    degraded = [noisy(x, 0.1 * x.std()) for x in clean]
    scaled = [x * 10 ** generator.uniform(-6, 4) for x in degraded]
    short, long = ([pad(x, (n, n)) for x in scaled] for n in (8000, 160_000))

    assert apparent(scaled) == pytest.approx(apparent(degraded), abs=0.01)
    assert apparent(long) == pytest.approx(apparent(short), abs=0.5)


@pytest.mark.parametrize("wave", [torch.zeros(1600), torch.ones(1600), torch.eye(1600)[800]])
def test_any_waveform_gives_numbers(wave):
    assert all(x.isfinite().all() for x in apparent_sums(wave))


def test_the_estimate_follows_real_decoding(spoken_words):
    options = {"words": [text for _, text in spoken_words]}
    for level in (0, 1):
        recordings = [(noisy(x, level * x.std()), text) for x, text in spoken_words]

        (real,), (guess,) = (f(noisy=recordings, **options).conditions for f in (measure, estimate))

        assert guess.in_range and guess.accuracy == pytest.approx(real.accuracy, abs=20)


@pytest.mark.parametrize("options", [{"words": WORDS}, {}, {"model": WHISPER}], ids=str)
def test_clean_and_telephone_recordings_are_in_range(clean, options):
    (wide,), (narrow,) = (
        estimate(noisy=waves, **options).conditions
        for waves in (clean, [*map(telephone_band, clean)])
    )

    assert wide.in_range and narrow.in_range and wide.accuracy > narrow.accuracy


@pytest.mark.parametrize("name", ["white", "pink", "brown", "hum"])
def test_a_noise_alone_gets_no_confident_number(name):
    result = estimate(noisy=builtin_noise(name)[:100_000], words=WORDS)

    assert not result.conditions[0].in_range and "without speech" in result.warnings[-1]


def test_the_shipped_calibration_holds_behind_unseen_neural_denoisers():
    rows = read_rows(RESULTS / "pocketsphinx" / "rows-test.csv")
    rows = [row for row in rows if row.condition.denoiser in ("gtcrn", "ul-unas")]
    calibration = Calibration.shipped_for(rows[0].recogniser)

    def rmse(method):
        fits = (calibration.choices(row.kind, False, method)[0] for row in rows)
        errors = [
            predict(f, r.features).accuracy - r.accuracy for f, r in zip(fits, rows, strict=True)
        ]
        return np.sqrt(np.mean(np.square(errors)))

    assert len(rows) == 20 and rmse("apparent") < rmse("posterior") / 2


def test_a_black_box_is_calibrated_on_field_recordings_alone(clean, tmp_path):
    rows = read_rows(RESULTS / "whisper" / "rows-fit.csv")[:20]
    rows = [
        replace(r, recogniser="box", features={x: r.features[x] for x in APPARENT}) for r in rows
    ]
    write_rows(tmp_path / "rows.csv", rows)
    calibrate(tmp_path / "rows.csv", tmp_path / "box.json")

    good, bad = (
        estimate(noisy=[noisy(x, a * x.std()) for x in clean], calibration=tmp_path / "box.json")
        for a in (0.03, 2)
    )

    assert (good.recogniser, good.method) == ("box", "apparent")
    assert good.conditions[0].accuracy > 60 > 30 > bad.conditions[0].accuracy


def test_a_calibration_without_the_method_falls_back_on_the_posteriors(clean):
    result = estimate(noisy=clean, words=WORDS, calibration=STORED / "calibration-4.json")

    assert result.method == "posterior" and result.conditions[0].accuracy > 50


def test_stored_calibrations_keep_their_meaning():
    """The file is as a release wrote it. Never make it again."""
    options = {
        "noise": "pink",
        "snr": [20, 5],
        "denoiser": ["none", "wiener"],
        "method": "apparent",
    }

    result = estimate(calibration=STORED / "calibration-5-apparent.json", **options)

    assert [x.accuracy for x in result.conditions] == pytest.approx(
        [70.81, 70.38, 23.39, 33.71], abs=0.1
    )
