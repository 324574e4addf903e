"""Speech that is unlike the task: sentences for a list, and single words for sentences."""

from dataclasses import replace

import numpy as np
import pocketsphinx
import pytest
import torch

from speechbrain_asrperf import estimate, measure
from speechbrain_asrperf.acoustics.alignment import align
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.detection import speech_power, spoken_spans
from speechbrain_asrperf.audio.io import HOP, read_audio, to_pcm
from speechbrain_asrperf.audio.isolating import PAUSE
from speechbrain_asrperf.errors import collecting_notes
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.lengths import length_doubt, paired_words, single_words
from speechbrain_asrperf.estimation.scenes import read_scenes, recordings_of
from speechbrain_asrperf.estimation.setup import at_task, idle_listener
from speechbrain_asrperf.language.task import Task
from tests.conftest import needs_shared_data, noisy


@pytest.fixture(scope="module")
def idle():
    return idle_listener(load_recogniser(None), {})


@pytest.fixture(scope="module")
def speech():
    return [(read_audio(one.clean), one.text) for one in probe("sentences")]


def cut(idle, speech):
    listener = replace(idle, task=Task.from_list({"yes": 0.5, "no": 0.5}))
    found = single_words(listener, clean_trial(recordings_of(speech)))
    return found and found.recordings


def test_words_are_cut_where_pocketsphinx_aligns_them(idle, sentences):
    decoder, theirs = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL"), {}
    for number, (wave, text) in enumerate(sentences):
        decoder.set_align_text(text)
        decoder.start_utt()
        decoder.process_raw(to_pcm(wave).tobytes(), full_utt=True)
        decoder.end_utt()
        for x in decoder.seg():
            theirs[f"utt{number}", x.word.partition("(")[0]] = x.start_frame, x.end_frame + 2

    gaps = []
    for word in cut(idle, sentences):
        key, _, start = word.id.split()
        ours = np.array([int(start), int(start) + len(word.clean) - 2 * PAUSE]) / HOP
        gaps.append(abs(ours - theirs[key, word.text]).max())

    assert len(gaps) > 50 and np.mean(np.less_equal(gaps, 4)) > 0.8


@pytest.mark.parametrize("form", ["one recording", "unknown words", "no pauses"])
def test_the_cut_words_are_heard_as_their_transcripts(idle, speech, form):
    if form == "no pauses":
        speech = [(wave[slice(*spoken_spans(wave)[0])], text) for wave, text in speech]
    else:
        texts = [text.split() for _, text in speech]
        for words in texts[::3] * (form == "unknown words"):
            words[2] = "zorblax"
        speech = [(torch.cat([wave for wave, _ in speech]), " ".join(map(" ".join, texts)))]

    words = [(one.clean, one.text) for one in cut(idle, speech)[:60]]

    (real,) = measure(speech=words, words=sorted({text for _, text in words})).conditions
    assert real.accuracy > 80
    assert np.median([wave[:PAUSE].var() / speech_power(wave) for wave, _ in words]) < 0.03


def test_nothing_is_cut_from_words_too_little_speech_or_the_wrong_sentences(idle, speech):
    waves, texts = zip(*speech, strict=True)
    words = [(read_audio(one.clean), one.text) for one in probe("words")]

    for unfit in (words, speech[:3], list(zip(waves, texts[::-1], strict=True)), waves):
        assert cut(idle, unfit) is None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("excerpt", [False, True])
def test_an_alignment_knows_the_word_of_each_frame(seed, excerpt):
    generator, phones = np.random.default_rng(seed), tuple("abcdefghijkl")
    words = np.split(np.arange(12), np.sort(generator.choice(range(1, 12), 5, replace=False)))
    heard = range(2, 6) if excerpt else range(6)
    places = np.concatenate([[place] * len(words[place]) for place in heard]).repeat(2)
    states = np.concatenate([words[place] for place in heard]).repeat(2)
    variants = [[tuple(phones[n] for n in word)] * (at != 4) for at, word in enumerate(words)]

    found = align(20.0 * np.eye(12)[states], Topology(phones, 1), variants, excerpt=excerpt)

    assert found.words.tolist() == places[places != 4].tolist()


def test_the_distances_are_those_of_the_speech_as_it_was_given(sentences):
    options = {"speech": sentences, "words": ["yes", "no", "stop"], "snr": 10, "denoiser": "wiener"}

    (ours,), (plain,) = (estimate(method=x, **options).conditions for x in (None, "cepstral"))

    assert ours.weakest
    assert (ours.cd_speech, ours.cd_nonspeech) == pytest.approx(
        (plain.cd_speech, plain.cd_nonspeech)
    )


@pytest.mark.parametrize(
    ("task", "said", "unlike"),
    [
        ({"words": ["yes", "no"]}, "stop", False),
        ({"words": ["yes", "no"]}, "turn it off", False),
        ({"words": ["yes", "no"]}, "turn off the kitchen lights", True),
        ({"words": ["turn on the lights", "open the door"]}, "turn off the kitchen lights", False),
        ({"words": ["turn on the kitchen lights"]}, "stop", False),
        ({"text": ["turn on the kitchen lights"]}, "stop", True),
        ({"text": ["yes", "no thanks"]}, "stop", False),
        ({"text": ["turn on the kitchen lights " * 40]}, "turn off the lights", False),
    ],
)
def test_what_counts_as_unlike_the_task(idle, task, said, unlike):
    recordings = recordings_of([(torch.zeros(1), said)])

    assert bool(length_doubt(at_task(idle, task), recordings)) == unlike


def test_sentences_give_a_list_a_wider_interval_than_words_do(speech, spoken_words):
    words = [(read_audio(one.clean), one.text) for one in probe("words")]
    options = {"words": [text for _, text in spoken_words], "noise": "pink", "snr": 10}
    pairs = {"clean": speech, "noisy": [noisy(wave, wave.std() / 3) for wave, _ in speech]}

    (alike,), *others = (
        estimate(speech=words, **options).conditions,
        estimate(speech=speech, **options).conditions,
        estimate(words=options["words"], **pairs).conditions,
    )

    for (x,) in others:
        assert x.high - x.low > 1.15 * (alike.high - alike.low)
        assert x.low < alike.accuracy < x.high


def test_commands_read_into_one_file_keep_their_own_pauses(idle):
    gap = noisy(torch.zeros(8000), 3e-4)
    said = probe("words")
    wave = torch.cat([part for one in said for part in (read_audio(one.clean), gap)])

    words = cut(idle, [(wave, " ".join(one.text for one in said))])

    assert len({one.text for one in words} & {one.text for one in said}) > 0.9 * len(said)
    kept = [torch.equal(x.clean, wave[int(x.id.split()[-1]) :][: len(x.clean)]) for x in words]
    assert np.mean(kept) > 0.95  # The ends of a piece may take in words of its neighbours.


def test_words_that_stray_into_digital_silence_are_no_error():
    said = probe("words")
    wave = torch.cat(
        [part for one in said for part in (read_audio(one.clean), torch.zeros(24_000))]
    )
    texts = [one.text + " a" * (n % 5 == 0) for n, one in enumerate(said)]

    result = estimate(speech=[(wave, " ".join(texts))], words=["yes", "no", "stop", "help"])

    assert result.method == "rehearsal" and result.conditions[0].accuracy > 70


@pytest.mark.parametrize("lag", [0, 700, -700])
def test_both_sides_of_a_pair_are_cut_alike(idle, sentences, lag):
    heard = [0.5 * wave.roll(lag) for wave, _ in sentences]
    (whole,) = read_scenes({"clean": sentences, "noisy": heard}, None, False).trials

    with collecting_notes():
        pairs = list(paired_words(at_task(idle, {"words": ["yes"]}), whole).pairs())

    gaps = [(2 * x.heard - x.clean).norm() / x.clean.norm() for x in pairs]
    assert len(pairs) > 50 and np.quantile(gaps, 0.8) < 0.01


def test_pairs_are_estimated_between_their_cut_words_and_their_sentences(sentences, monkeypatch):
    options = {"words": ["yes", "no", "stop", "help"], "denoiser": "none,afe"}
    pairs = {"clean": sentences, "noisy": [wave for wave, _ in sentences]}

    def accuracies(**audio):
        return np.array([x.accuracy for x in estimate(**audio, **options).conditions])

    words, paired = accuracies(speech=sentences), accuracies(**pairs)
    monkeypatch.setattr("speechbrain_asrperf.api.estimation.paired_words", lambda *_: None)
    whole = accuracies(**pairs)

    assert abs(words - whole).max() > 3
    assert paired == pytest.approx((words + whole) / 2, abs=0.5)


def test_chosen_conditions_keep_their_own_estimates(sentences):
    options = {"speech": sentences, "words": ["yes", "no", "stop"], "noise": "pink"}
    options |= {"snr": [20, 15, 0], "denoiser": "none"}

    first, _, last = estimate(**options).conditions

    assert estimate(choose=2, **options).conditions == [first, last]


@needs_shared_data
def test_sentences_show_what_a_denoiser_does_to_a_list():
    from benchmarks import corpus, tasks
    from recipes.corpus import transcribed

    part = tasks.parts("fit", "pool-400")[0]
    said, noise = transcribed(part.recordings), corpus.noise("white", "probe")
    options = {"words": part.entries, "noise": noise, "snr": 5, "denoiser": "none,wiener"}
    speech = transcribed(tasks.users_speech("fit", "dictation"))

    ours = estimate(speech=speech, text=[text for _, text in said], **options).conditions

    real = measure(speech=said, **options).conditions
    assert [x.accuracy for x in ours] == pytest.approx([x.accuracy for x in real], abs=7)
