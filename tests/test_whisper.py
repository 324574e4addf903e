"""Whisper as a black box."""

import json

import jiwer
import pytest

from speechbrain_asrperf import InputError, estimate, measure
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.language.text import Tokeniser
from tests.conftest import INPUTS, noisy

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def pipeline():
    import transformers

    try:
        return transformers.pipeline("automatic-speech-recognition", TINY)
    except OSError:
        pytest.skip(f"{TINY} cannot be downloaded")


def test_decoding_matches_the_stock_pipeline(pipeline, sentences):
    pairs = {"clean": sentences[:3], "noisy": [noisy(wave, 0.02) for wave, _ in sentences[:3]]}
    options = {"language": "en", "num_beams": 1}
    heard = [pipeline(wave.numpy(), generate_kwargs=options)["text"] for wave in pairs["noisy"]]
    errors = jiwer.wer([x for _, x in pairs["clean"]], [" ".join(Tokeniser()(x)) for x in heard])

    (result,) = measure(model=TINY, **pairs).conditions

    assert 0 < errors < 1 and result.accuracy == pytest.approx(100 - 100 * errors)


def test_its_calibration_is_for_that_size_and_language_alone():
    clean, loud = estimate(model=TINY, snr=[None, 0]).conditions
    larger = estimate(model="openai/whisper-small", snr=0)

    assert clean.in_range and clean.accuracy > 80 > loud.accuracy
    assert larger.conditions[0].accuracy is None and "calibrate" in larger.warnings[0]
    assert load_recogniser(TINY, "de").name != TINY


def test_what_it_cannot_do_is_named(refusal, tmp_path):
    words = INPUTS / "words" / "clean.txt"
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "whisper"}))

    text, lm = ("--text", INPUTS / "text" / "clean.txt"), INPUTS / "lm" / "clean.arpa"
    for command in (
        ("confusions", "--words", words),
        ("choose-wording", "--words", words),
        ("wake-words", "--words", words, *text),
        ("rank-lms", lm, *text),
        ("tune-lm", lm, *text, "--out", tmp_path / "tuned.arpa"),
        ("grow-vocab", "--lm", lm, *text),
    ):
        assert "no phone model" in refusal(*command, "--model", TINY)
    assert "cannot load the Whisper model" in refusal("measure", "--model", tmp_path)
    with pytest.raises(InputError, match="scores frames"):
        estimate(model=TINY, method="rehearsal")
