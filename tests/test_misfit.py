"""Clean sentences that fit their pronunciations poorly."""

import json

import numpy as np
import pytest
import torch

from speechbrain_asrperf import InputError, calibrate, estimate, measure, simulate
from speechbrain_asrperf.estimation.blindness import Blindness
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.misfit import misfit_features
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.estimation.scenes import recordings_of
from speechbrain_asrperf.tables import read_table
from tests.conftest import ROOT, SHARED, STORED, in_a_hall, needs_shared_data, noisy, write_lines


def misfit(speech):
    return misfit_features(clean_trial(recordings_of(speech))).get("misfit")


def accuracy(**options):
    return estimate(**options).conditions[0].accuracy


def test_level_pauses_and_one_long_recording_do_not_count(sentences):
    waves, texts = zip(*sentences, strict=True)
    padded = [noisy(torch.nn.functional.pad(wave, (0, 48_000)), 1e-4) for wave in waves]
    usual = misfit(sentences)

    for speech in (
        [(wave / 20, text) for wave, text in sentences],
        list(zip(padded, texts, strict=True)),
        [(torch.cat(padded), " ".join(texts))],
    ):
        assert misfit(speech) == pytest.approx(usual, abs=3)
    assert misfit(in_a_hall(sentences)) > usual + 10


def test_single_words_among_sentences_do_not_count(sentences, spoken_words):
    assert misfit(sentences + spoken_words) == pytest.approx(misfit(sentences), abs=0.5)


def test_there_is_none_without_enough_fitting_english_sentences(sentences, spoken_words):
    waves, texts = zip(*sentences, strict=True)
    foreign = [" ".join(w + "qx" * (n % 4 == 0) for n, w in enumerate(x.split())) for x in texts]

    assert (
        misfit(sentences[:1]) is None and misfit(spoken_words) is None and misfit(waves[0]) is None
    )
    for said in (texts[1:] + texts[:1], foreign):
        assert misfit(list(zip(waves, said, strict=True))) is None


@needs_shared_data
@pytest.mark.parametrize("method", ["cepstral", "rehearsal"])
def test_a_hard_speaker_whose_phones_are_clear_is_not_taken_for_easy(method, request):
    from recipes.corpus import Corpus, transcribed

    other = Corpus(SHARED).speech("test", "librispeech_test_other")
    speech = transcribed([one for one in other if one.labels["speaker"] == "2033"])
    (real,) = measure(speech=speech[::2]).conditions
    options = {"text": [text for _, text in speech[::2]], "snr": [None]}

    (own,) = estimate(speech=speech[1::2], method=method, **options).conditions

    blind = accuracy(speech=[wave for wave, _ in speech[1::2]], **options)
    assert own.low <= real.accuracy <= own.high
    if method == "rehearsal":
        request.applymarker(pytest.mark.xfail(reason="rehearsal is over 6 too high", strict=True))
    # Chance alone moves the accuracy of so few words by nearly 5 points.
    assert abs(own.accuracy - real.accuracy) < 5 < blind - real.accuracy


@needs_shared_data
def test_the_cepstral_method_is_fair_to_hard_speakers_on_average():
    """The truths are pocketsphinx's stored accuracies for these speakers."""
    from benchmarks import speakers
    from recipes.corpus import transcribed

    cases = speakers.named_cases("pocketsphinx", "dictation", "fit").values()
    decoded = read_rows(ROOT / "benchmarks/results/pocketsphinx/rows-speakers.csv")
    errors = []
    for ((_, first, second), *_), row in list(zip(cases, decoded, strict=True))[:10:2]:
        speech = transcribed(first + second)
        options = {"text": [text for _, text in speech], "snr": [None], "method": "cepstral"}
        errors.append(accuracy(speech=speech, **options) - row.accuracy)

    assert abs(np.mean(errors)) < 4


def test_an_outside_recogniser_is_estimated_relative_to_the_speech_it_was_measured_on(
    sentences, tmp_path
):
    hard, snrs = in_a_hall(sentences), [30, 20, 10, 0]
    manifest = simulate(speech=hard, noise="pink", snr=snrs, out=tmp_path / "pairs").manifest
    heard = [
        " ".join([row["id"], *row["wrd"].split()[: 2 + int(float(row["snr"])) // 10]])
        for _, row in read_table(manifest)
    ]
    rows, fitted = tmp_path / "rows.csv", tmp_path / "c.json"
    real = measure(manifest=manifest, hypotheses=write_lines(tmp_path / "h.txt", heard), out=rows)
    calibrate(rows, out=fitted)
    options = {"calibration": fitted, "noise": "pink", "snr": 20}

    assert accuracy(speech=hard, **options) == pytest.approx(real.conditions[1].accuracy, abs=4)
    bare = [wave for wave, _ in sentences]
    assert accuracy(speech=sentences, **options) > accuracy(speech=bare, **options) + 10


def test_a_file_of_format_version_5_still_opens(sentences, monkeypatch):
    """The file is as a release wrote it. With that one's allowance, it gives that one's figures."""
    monkeypatch.setattr(Listener, "blindness", lambda *_: Blindness(3.0, 3.0))
    options = {"calibration": STORED / "calibration-5.json", "noise": "pink", "snr": 20}

    found = [estimate(speech=x, **options).conditions[0] for x in (sentences, in_a_hall(sentences))]

    expected = np.array([[55.3, 31.1, 79.6], [18.8, 0, 44.8]])
    assert np.array([[x.accuracy, x.low, x.high] for x in found]) == pytest.approx(
        expected, abs=0.5
    )


@pytest.mark.parametrize("value", [1e9, -1e9, "x", None, [0]])
def test_damage_to_the_note_is_refused(value, tmp_path):
    document = json.loads((STORED / "calibration-5.json").read_text())
    document["estimators"][0]["notes"]["misfit"] = value
    (tmp_path / "c.json").write_text(json.dumps(document))

    with pytest.raises(InputError, match=r"c\.json"):
        estimate(calibration=tmp_path / "c.json")
