"""Rehearsing whole sentences of a small vocabulary, against KenLM and pocketsphinx."""

import json

import asrperf_kenlm as kenlm
import numpy as np
import pytest
import torch

from speechbrain_asrperf import calibrate, estimate, measure
from speechbrain_asrperf.acoustics.recogniser import Spliced
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.sphinx import network
from speechbrain_asrperf.acoustics.sphinx.beam import CLOCK
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.estimation import features
from speechbrain_asrperf.estimation.calibration import Calibration
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.rows import Row, read_rows, write_rows
from speechbrain_asrperf.estimation.scoring import score
from speechbrain_asrperf.estimation.sentence_rehearsal import SENTENCES_SEARCHED
from speechbrain_asrperf.frontends.registry import BUILT_IN
from speechbrain_asrperf.language.dense import dense_trigram
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task, read_language_model
from tests.conftest import (
    INPUTS,
    ROOT,
    SHARED,
    STORED,
    needs_shared_data,
    noisy,
    word_loop,
)

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
DIGITS = ["zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def written_out(model, said):
    numbers = [number for number, word in enumerate(model.words) if word[0] != "<"]
    entries = {model.words[number]: entry for entry, number in enumerate(numbers)}
    said = [[entries[word] for word in words] for words in said]
    return dense_trigram(model, numbers, said), said


def searched(sphinx, trigram, waves):
    """Return the words that our search hears. The frames of a pause are scored as they are."""
    lexicon, frames = sphinx.lexicon(), [sphinx.features(wave) for wave in waves]
    phones, numbers = lexicon.pronounce(trigram.words[0])[0], np.arange(sum(map(len, frames)))
    spoken = [
        [Spliced(0, phones, [part, *[part[:0]] * (len(phones) + 1)])]
        for part in np.split(numbers, np.cumsum([len(x) for x in frames])[:-1])
    ]
    contexts = np.full((len(numbers), 3), sphinx.topology.index["SIL"])
    search = sphinx.sentence_search(lexicon, sphinx.weights, trigram, spoken, contexts)
    return search(torch.cat(frames))


@pytest.mark.parametrize("path", [LM, STORED / "trie.bin"])
def test_the_dense_trigram_scores_its_sentences_as_kenlm_does(path):
    model, oracle = read_language_model(path), kenlm.Model(str(LM))
    words, rng = [word for word in model.words if word[0] != "<"], np.random.default_rng(0)
    texts = ["the cat sat", "turn right", *(" ".join(rng.choice(words, n)) for n in range(1, 9))]
    trigram, said = written_out(model, [text.split() for text in texts])

    for text, entries in zip(texts, said, strict=True):
        row = [len(words), len(words), *entries, len(words)]
        total = trigram.log_probs[trigram.histories[row[:-2], row[1:-1]], row[2:]].sum()
        assert total == pytest.approx(np.log(10) * oracle.score(text), abs=1e-4)


@pytest.mark.parametrize(("snr", "least", "most"), [(40, 75, 100), (12, 25, 70)])
def test_words_go_wrong_as_they_do_in_pocketsphinx(snr, least, most, tmp_path, monkeypatch):
    """The speech is not spliced, so it gets the weight of pocketsphinx's last pass."""
    monkeypatch.setattr(network, "_LOOP_WEIGHT", 9.5 / 6.5)
    sphinx, strings = load_recogniser(None), [probe("words")[n::30] for n in range(30)]
    said = [[one.text for one in string] for string in strings]
    waves = [torch.cat([read_audio(one.clean) for one in string]) for string in strings]
    waves = [noisy(wave, wave.std() * 10 ** (-snr / 20)) for wave in waves]
    model = read_language_model(word_loop(tmp_path / "lm.arpa", sorted(set().union(*said))))
    trigram, _ = written_out(model, said)

    ours = [[trigram.words[n] for n in entries] for entries in searched(sphinx, trigram, waves)]

    with sphinx.decoder(Task.from_model(model, said), sphinx.lexicon(), sphinx.weights) as decode:
        real = [text.split() for text in decode(waves)]
    accuracy = score(said, real, False).accuracy
    assert least < accuracy <= most
    assert score(said, ours, False).accuracy == pytest.approx(accuracy, abs=8)
    assert score(real, ours, False).accuracy > accuracy


def test_the_history_tells_homophones_apart_across_pauses_and_past_the_clock(sentences):
    """Each word gets a twin with its sound, and the model makes words and twins take turns."""
    (wave, text), count = sentences[0], len(sentences[0][1].split())
    twins = BackoffModel.unigram(dict.fromkeys(map(str, range(2 * count)), 1.0))
    trigram = dense_trigram(twins, range(2 * count), [])._replace(words=2 * text.split())
    trigram.log_probs[:count, :count] = trigram.log_probs[count:, count:-1] = -20
    repeats = CLOCK * 160 // len(wave) + 2

    (heard,) = searched(load_recogniser(None), trigram, [wave.repeat(repeats)])

    assert heard == [n % count + n % 2 * count for n in range(count * repeats)]


def accuracies(**options):
    return [x.accuracy for x in estimate(**{"noise": "pink", "snr": 10} | options).conditions]


def test_a_stored_calibration_keeps_its_meaning():
    """The file is as a release wrote it. Never make it again."""
    expected = json.loads((STORED / "expected-1-few-words.json").read_text())

    found = accuracies(lm=LM, text=TEXT, calibration=STORED / "calibration-1-few-words.json")

    assert found == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("name", ["upper_case", "no_unk", "unigram_only"])
def test_any_small_model_is_searched(name):
    loud, quiet = accuracies(lm=INPUTS / "lm" / f"{name}.arpa", text=TEXT, snr=[0, 30])

    assert loud < 30 < 70 < quiet


def test_one_word_an_endless_line_and_unknown_words_are_rehearsed(tmp_path):
    task = {"lm": word_loop(tmp_path / "lm.arpa", ["seven"]), "snr": 30}

    (known,), (half,) = (accuracies(**task, text=[x * 5000]) for x in ("seven ", "seven days "))

    assert known > 90 and 45 < half <= 50


def test_a_larger_vocabulary_gets_the_other_fit(monkeypatch):
    shipped = Calibration.shipped_for("pocketsphinx/en-us")
    few, many = (shipped.choices(Kind(True, few_words=x), True, None)[0] for x in (True, False))
    first = accuracies(lm=LM, text=TEXT)
    monkeypatch.setattr(features, "MOST_WORDS", 5)

    assert SENTENCES_SEARCHED in set(few.inputs) - set(many.inputs)
    assert accuracies(lm=LM, text=TEXT) != pytest.approx(first, abs=0.1)


@pytest.mark.parametrize(
    ("count", "form", "fits"),
    [
        (30, None, [("sentences", "rehearsal", 10), ("sentences of few words", "sentences", 20)]),
        (24, None, [("sentences", "rehearsal", 24)]),
        (30, "rehearsal", [("sentences", "rehearsal", 30)]),
    ],
)
def test_few_words_are_fitted_apart_if_the_rows_allow(count, form, fits, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for n, accuracy in enumerate(np.linspace(5, 95, count)):
        known = {"rehearsed_sawer": 100 - accuracy + rng.normal(0, 2), "smr_perplexity": 9.0}
        known |= {SENTENCES_SEARCHED: 100 - accuracy} if n % 3 else {}
        rows.append(Row("mine", "t", True, Condition(f"n{n % 5}", n), accuracy, 1, 500, known))
    write_rows(tmp_path / "rows.csv", rows)

    result = calibrate(tmp_path / "rows.csv", out=tmp_path / "c.json", form=form)

    assert [(fit.task, fit.form, fit.rows) for fit in result.fits] == fits
    assert result.rmse < 3 and len(result.points) == count


def test_rows_of_field_recordings_show_that_a_task_has_few_words(sentences, tmp_path):
    said, out = sentences[:1], tmp_path / "rows.csv"

    measure(noisy=said, lm=word_loop(tmp_path / "lm.arpa", set(said[0][1].split())), out=out)
    measure(noisy=said, out=out)

    assert [str(row.kind) for row in read_rows(out)] == ["sentences of few words", "sentences"]


@needs_shared_data
def test_digit_strings_follow_pocketsphinx_in_unseen_noises(tmp_path):
    rows = read_rows(ROOT / "benchmarks" / "results" / "pocketsphinx" / "rows-test.csv")
    rows = [x for x in rows if x.task == "digits" and x.condition.noise and not x.condition.room]
    rows = [x for x in rows if x.condition.denoiser in BUILT_IN]
    rng, lm = np.random.default_rng(0), word_loop(tmp_path / "lm.arpa", DIGITS)
    text = [" ".join(rng.choice(DIGITS, 6)) for _ in range(50)]

    def estimated(condition):
        noise = SHARED / "noise" / f"{condition.noise}.flac"
        options = {"noise": noise, "snr": condition.snr, "denoiser": condition.denoiser}
        return accuracies(lm=lm, text=text, **options)[-1]

    errors = [estimated(row.condition) - row.accuracy for row in rows]

    assert len(rows) > 5 and np.std([row.accuracy for row in rows]) > 15
    assert np.sqrt(np.mean(np.square(errors))) < 9
