"""The user's speech as it comes: one long recording, unknown words, and wrong or no transcripts."""

import itertools
import string

import numpy as np
import pytest
import torch

from speechbrain_asrperf import InputError, estimate, extract, load_phone_model, measure
from speechbrain_asrperf.acoustics.alignment import align
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.detection import utterance_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.conditions import Pair, clean_trial
from speechbrain_asrperf.estimation.probe import sample_speech
from speechbrain_asrperf.estimation.probing import make_probe
from speechbrain_asrperf.language.lexicon import ARPABET
from speechbrain_asrperf.language.text import Tokeniser
from tests import models
from tests.conftest import noisy

LETTERS = ["<blank>", "|", "'", *string.ascii_uppercase]


@pytest.fixture(scope="module")
def speech():
    return [(read_audio(one.clean), one.text) for one in probe("sentences")]


@pytest.fixture(scope="module")
def task(spoken_words):
    return {"words": [text for _, text in spoken_words], "noise": "pink", "snr": 12}


@pytest.fixture(scope="module")
def usual(speech, task):
    """The estimate from separate sentences with the right transcripts."""
    result = estimate(speech=speech, **task)
    assert (result.method, result.warnings) == ("rehearsal", [])
    assert 30 < result.conditions[0].accuracy < 90
    return result.conditions[0].accuracy


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    return models.ctc_model(tmp_path_factory.mktemp("letters"), LETTERS, blank=0)


def joined(speech):
    return torch.cat([wave for wave, _ in speech]), " ".join(text for _, text in speech)


def shifted(speech):
    """Give each recording the next one's transcript."""
    return [(wave, text) for (wave, _), (_, text) in zip(speech, speech[1:] + speech[:1])]  # noqa: B905


def spelt(text):
    units = [LETTERS.index(letter) for letter in f"{text} ".upper().replace(" ", "|")]
    return models.tone_speech([0] * 8 + [n for unit in units for n in (unit, 0)]), text


def test_the_interval_of_a_small_sample_is_wider_and_holds_the_estimate_from_all(speech, task):
    (whole,) = estimate(speech=speech, **task).conditions

    parts = [estimate(speech=speech[n::5], **task).conditions[0] for n in range(5)]

    assert all(part.low < whole.accuracy < part.high for part in parts)
    narrowest = min(part.high - part.low for part in parts)
    assert narrowest > np.hypot(whole.high - whole.low, 11)  # Variances add up.


def test_a_minute_is_a_small_sample_of_dictation(speech):
    minute = speech[::2]

    once, often = (estimate(speech=minute * n, snr=20).conditions[0] for n in (1, 3))

    assert once.accuracy == pytest.approx(often.accuracy, abs=2)
    assert once.high - once.low > often.high - often.low + 1


def test_one_long_recording_is_rehearsed_as_its_sentences_are(speech, task, usual):
    result = estimate(speech=[joined(speech)], **task)

    assert (result.method, result.warnings) == ("rehearsal", [])
    assert result.conditions[0].accuracy == pytest.approx(usual, abs=8)


def test_commands_read_into_one_file_are_heard_one_at_a_time(spoken_words, task):
    gap = noisy(torch.zeros(SAMPLE_RATE // 2), 3e-4)
    read = [(torch.cat([read_audio(one.clean), gap]), one.text) for one in probe("words")]

    (ours,) = estimate(speech=[joined(read)], method="rehearsal", **task).conditions

    (real,) = measure(speech=spoken_words * 3, **task).conditions
    assert ours.accuracy == pytest.approx(real.accuracy, abs=12)


@pytest.mark.parametrize("lag", [0, 20_000, -20_000])
def test_a_long_pair_is_rehearsed_whatever_its_delay(speech, task, usual, lag):
    clean, text = joined(speech)
    pair = {"clean": [(clean, text)], "words": task["words"]}

    (ours,) = estimate(noisy=[0.5 * clean.roll(lag)], method="rehearsal", **pair).conditions

    (clear,) = estimate(speech=speech, words=task["words"]).conditions
    assert ours.accuracy == pytest.approx(clear.accuracy, abs=4) and ours.accuracy > usual


@pytest.mark.parametrize("in_one_file", [False, True])
def test_a_name_or_a_number_in_every_sentence_does_no_harm(speech, task, usual, in_one_file):
    texts = [text.split() for _, text in speech]
    for number, words in enumerate(texts):
        words[number % len(words)] = ("Zorblax", "42")[number % 2]

    named = [(wave, " ".join(words)) for (wave, _), words in zip(speech, texts, strict=True)]
    result = estimate(speech=[joined(named)] if in_one_file else named, **task)

    assert (result.method, result.warnings) == ("rehearsal", [])
    assert result.conditions[0].accuracy == pytest.approx(usual, abs=6)


def test_a_few_wrong_transcripts_are_named_and_left_out(speech, task, usual):
    result = estimate(speech=shifted(speech[:7]) + speech[7:], **task)

    (warning,) = result.warnings
    assert {n for n in range(len(speech)) if f"'utt{n}'" in warning} == set(range(7))
    assert result.conditions[0].accuracy == pytest.approx(usual, abs=6)


@pytest.mark.parametrize("kind", ["sentences", "words"])
def test_wrong_transcripts_get_no_confident_number(task, kind):
    speech = [(read_audio(one.clean), one.text) for one in probe(kind)]

    result = estimate(speech=shifted(speech), **task)

    (x,) = result.conditions
    assert (x.in_range, x.low, x.high) == (False, 0, 100)
    assert "hardly better than chance" in result.warnings[0]


def test_speech_without_transcripts_is_rehearsed_on_request(speech, task):
    waves = [wave for wave, _ in speech[:16]]

    unasked = estimate(speech=waves, **task)
    (asked,) = estimate(speech=waves, method="rehearsal", **task).conditions

    assert unasked.method == "cepstral" and "--method rehearsal" in unasked.warnings[0]
    (known,) = estimate(speech=speech[:16], **task).conditions
    assert asked.accuracy == pytest.approx(known.accuracy, abs=6) and asked.weakest


def test_a_model_of_phones_cannot_make_transcripts(tmp_path, speech):
    model = load_recogniser(models.ctc_model(tmp_path, ["<blank>", *sorted(ARPABET)], blank=0))
    trial = clean_trial([Recording("a", speech[0][0])])

    with pytest.raises(InputError, match="no language model to make them"):
        make_probe(trial, model, model.lexicon(), None, None)


@pytest.mark.parametrize("form", ["one recording", "some wrong"])
def test_a_phone_model_is_learnt_from_such_speech(speech, form):
    given = [joined(speech)] if form == "one recording" else shifted(speech[:4]) + speech[4:]

    wanted, got = (load_phone_model(speech=x).log_kappa.exp() for x in (speech, given))

    with pytest.warns(match="hardly better than chance"):
        wrong = load_phone_model(speech=shifted(speech)).log_kappa.exp()
    assert (got - wanted).abs().mean() < (wrong - wanted).abs().mean() / 10


def test_a_network_learns_from_a_recording_too_long_to_hear_at_once(tones, speech, tmp_path):
    whole = joined([spelt(text) for _, text in speech])
    assert len(whole[0]) > 120 * SAMPLE_RATE

    result = extract(tmp_path / "phones", model=tones, speech=[whole])

    assert set(result.unseen) == set(LETTERS[2:]) - set(whole[1].upper())


@pytest.mark.parametrize("seed", range(5))
def test_an_excerpt_takes_the_best_of_all_stretches(seed):
    scores, said = np.random.default_rng(seed).normal(size=(5, 3)), [0, 1, 2, 1, 0, 2, 0]
    paths = [
        np.take(said, first + np.cumsum([0, *steps]))
        for steps in itertools.product((0, 1), repeat=4)
        for first in range(len(said) - sum(steps))
    ]

    words = [[("abc"[n],)] for n in said]
    found = align(scores, Topology(tuple("abc"), 1), words, excerpt=True)

    assert found.states.tolist() == max(paths, key=lambda x: scores[range(5), x].sum()).tolist()


def test_an_unknown_word_takes_its_own_frames_and_no_others():
    states = [0, 1, 0, 0, 3, 0, 4, 0, 0, 2, 0]
    topology = Topology(tuple("-abcd"), 1, blank="-")

    found = align(10.0 * np.eye(5)[states], topology, [[("a",)], [], [("b",)]])

    assert found.frames.tolist() == [0, 1, 2, 3, 7, 8, 9, 10]
    assert found.states.tolist() == [0, 1, 0, 0, 0, 0, 2, 0]


def test_an_unknown_word_does_not_take_all_of_an_unclear_excerpt():
    states = [1, 1, 2, 2, 4, 4, 3, 3]
    scores = 10.0 * np.eye(6)[states] + 15.0 * np.eye(6)[5]  # The last phone always sounds best.
    scores[4:6, 4] = 0
    words = [[("a",)], [("b",)], [("c",)], [], [("d",)], [("a",)]]

    found = align(scores, Topology(tuple("abcdef"), 1), words, excerpt=True)

    assert [key for key, _ in itertools.groupby(found.states)] == [1, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_a_long_recording_is_cut_in_its_pauses(seed):
    draw = np.random.default_rng(seed)
    sounds = [torch.ones(int(x * SAMPLE_RATE)) for x in draw.uniform(1, 5, 40)]
    loud = torch.cat([torch.nn.functional.pad(x, (0, SAMPLE_RATE // 2)) for x in sounds])

    starts, stops = zip(*utterance_spans(loud * noisy(0 * loud, 1, seed)), strict=True)

    assert (*starts, len(loud)) == (0, *stops) and not loud[list(starts[1:])].any()
    assert 3 < min(np.diff(starts)) / SAMPLE_RATE <= max(np.diff(starts)) / SAMPLE_RATE < 18


def test_the_sample_takes_every_long_recording_in_turn():
    wave = noisy(torch.zeros(300 * SAMPLE_RATE))
    trial = clean_trial([Recording(name, wave, "word") for name in "abcd"])

    sample = sample_speech(trial, Tokeniser(), lambda _: True)

    counts = [sum(said.id == name for said in sample) for name in "abcd"]
    assert min(counts) >= max(counts) - 1 >= 4 and max(x.start for x in sample) > len(wave) / 2


@pytest.mark.parametrize("delay", [-200_000, -500, 0, 500, 200_000])
def test_every_piece_of_a_pair_has_sound(delay):
    clean = torch.arange(70.0 * SAMPLE_RATE)
    pair = Pair("a", None, clean, clean - delay, delay)

    for start, stop in utterance_spans(clean):
        heard, missing = pair.during(start, stop)

        assert len(heard) >= SAMPLE_RATE // 10
        if start < len(clean) - delay - len(heard):
            assert heard[0] == start + round(missing * len(heard))
