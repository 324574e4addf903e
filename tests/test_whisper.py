"""Whisper: decoded, estimated as a black box, and rehearsed."""

import json
import subprocess
import sys

import jiwer
import pytest
import torch

from speechbrain_asrperf import InputError, estimate, measure, simulate
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.estimation import following
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.language.text import Tokeniser
from speechbrain_asrperf.tables import read_table
from tests.conftest import (
    INPUTS,
    SHARED,
    STORED,
    needs_shared_data,
    noisy,
    write_lines,
    write_speech,
)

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


def test_what_it_cannot_do_is_named(refusal, sentences, tmp_path):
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
        estimate(model=TINY, method="rehearsal", language="de", speech=sentences)


def test_token_chances_are_those_of_a_decoder_that_is_made_to_say_the_words(pipeline, sentences):
    (wave, text), tokenizer = sentences[0], pipeline.tokenizer
    wave, said = noisy(wave, 0.03), tokenizer.encode(f" {text}", add_special_tokens=False)
    spectra = pipeline.feature_extractor(wave.numpy(), sampling_rate=16000, return_tensors="pt")
    forced = pipeline.model.generate(
        spectra.input_features,
        language="en",
        num_beams=1,
        max_new_tokens=len(said),
        prefix_allowed_tokens_fn=lambda _, before: [said[len(before) - 4]],
        output_logits=True,
        return_dict_in_generate=True,
    )
    texts = {n: x.lower() for x, n in tokenizer.get_vocab().items() if not x.startswith("<|")}
    words = [n for n, x in texts.items() if any("a" <= letter <= "z" for letter in x)]
    expected = [
        logits[[n for n in words if texts[n] == texts[token]]].sum() / logits[words].sum()
        for token, (logits,) in zip(said, map(torch.exp, forced.logits), strict=True)
    ]

    chances = load_recogniser(TINY).token_chances([(wave, text.split())])

    assert min(expected) < 0.5 < max(expected)
    torch.testing.assert_close(chances, torch.stack(expected), atol=1e-3, rtol=0)


def test_utterances_past_one_window_are_still_heard(pipeline, sentences):
    speech = [(wave, text.split()) for wave, text in sentences]
    speech *= 1 + 35 * 16000 // sum(len(wave) for wave, _ in speech)
    backwards = [(wave.flip(0), words) for wave, words in speech[-3:]]
    whisper = load_recogniser(TINY)

    right, spoilt = map(whisper.token_chances, (speech, speech[:-3] + backwards))

    assert len(right) == len(spoilt) >= sum(len(words) for _, words in speech)
    assert right[-12:].mean() > 0.8 > spoilt[-12:].mean()


def test_an_estimate_loads_the_model_only_when_asked_to_rehearse(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)

    assert estimate(model=TINY, snr=5).method == "cepstral"
    with pytest.raises(InputError, match="'transformers' extra"):
        estimate(model=TINY, snr=5, method="rehearsal")


def test_a_stored_calibration_keeps_its_meaning(pipeline):
    """The file is as a release wrote it, and the figure is the one that it gave."""
    result = estimate(model=TINY, calibration=STORED / "calibration-2-tokens.json", snr=5)

    assert result.conditions[0].accuracy == pytest.approx(63.0, abs=0.3)


def test_the_speech_is_sampled_once_for_all_conditions(pipeline, sentences, monkeypatch):
    sampled, sample = [], following.sample_speech
    monkeypatch.setattr(following, "sample_speech", lambda *x: sampled.append(x) or sample(*x))

    result = estimate(model=TINY, method="rehearsal", speech=sentences[:2], snr=[20, 0])

    assert len(sampled) == 1 and result.conditions[0].accuracy > result.conditions[1].accuracy


def test_hypotheses_beside_the_model_give_rows_for_rehearsal(pipeline, sentences, tmp_path):
    simulate(speech=sentences[:2], noise="pink", snr=0, out=tmp_path)
    pairs = [row for _, row in read_table(tmp_path / "manifest.csv")]
    heard = write_lines(tmp_path / "heard.txt", [f"{row['id']} the" for row in pairs])
    options = {
        "manifest": tmp_path / "manifest.csv",
        "hypotheses": heard,
        "out": tmp_path / "a.csv",
    }

    measure(model=TINY, **options)
    measure(recogniser="another", **options)

    with_model, without = (row.features for row in read_rows(tmp_path / "a.csv"))
    assert 20 < with_model["rehearsed_token_errors"] < 90
    assert "rehearsed_token_errors" not in without


def test_the_command_reports_no_leaks_as_it_exits(pipeline, sentences, tmp_path):
    speech = write_speech(tmp_path, sentences[:1])
    command = [sys.executable, "-m", "speechbrain_asrperf", "measure", "--speech", speech]

    done = subprocess.run([*command, "--model", TINY], capture_output=True, text=True, check=True)

    assert "accuracy" in done.stdout and "leaked" not in done.stderr


def test_speech_that_cannot_be_followed_is_named(pipeline, sentences):
    (wave, text), options = sentences[0], {"model": TINY, "method": "rehearsal", "snr": 10}

    for speech in ([wave], [(wave, "42 ?")], [(wave.repeat(31 * 16000 // len(wave) + 1), text)]):
        with pytest.raises(InputError, match="English transcripts, and utterances of up to 30 s"):
            estimate(speech=speech, **options)
    assert "so little speech" in estimate(speech=[(wave, text)], **options).warnings[0]
    assert estimate(speech=[(wave, text * 200)], **options).conditions[0].accuracy < 90


def test_transcripts_that_are_off_by_a_row_give_no_confident_number(pipeline, sentences):
    waves, texts = zip(*sentences, strict=True)
    options = {"model": TINY, "method": "rehearsal", "snr": 5}

    right, wrong = (
        estimate(speech=list(zip(waves, said, strict=True)), **options)
        for said in (texts, texts[1:] + texts[:1])
    )

    assert right.conditions[0].in_range and not right.warnings
    assert not wrong.conditions[0].in_range and "better than chance" in wrong.warnings[0]


def test_speech_that_is_clearer_than_any_in_the_fit_stays_in_range(pipeline, sentences):
    options = {"model": TINY, "speech": sentences, "snr": [None]}

    (real,), (own,) = (
        x.conditions for x in (measure(**options), estimate(method="rehearsal", **options))
    )

    assert own.in_range and own.low <= real.accuracy <= own.high + 2


@needs_shared_data
def test_rehearsal_finds_the_accuracy_of_real_decoding(pipeline):
    from recipes.corpus import Corpus, spread, transcribed

    corpus = Corpus(SHARED)
    spoken = transcribed(spread(corpus.speech("test", "librispeech_test_clean"), 40))
    options = {"model": TINY, "noise": corpus.noise("cafe"), "snr": 5}

    (real,) = measure(speech=spoken[::2], **options).conditions
    result = estimate(speech=spoken[1::2], method="rehearsal", **options)

    assert result.method == "rehearsal" and 30 < real.accuracy < 90
    assert result.conditions[0].low < real.accuracy < result.conditions[0].high
