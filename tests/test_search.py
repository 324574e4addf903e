"""The search of word lists against pocketsphinx's own, on speech that is not spliced."""

import numpy as np
import pocketsphinx
import pytest
import torch

from speechbrain_asrperf.acoustics.recogniser import Spliced
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.sphinx.definition import read_definition
from speechbrain_asrperf.acoustics.sphinx.network import Triphones
from speechbrain_asrperf.acoustics.sphinx.parameters import read_parameters
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import read_audio, to_pcm
from speechbrain_asrperf.language.task import Task
from tests.conftest import noisy


@pytest.fixture(scope="module")
def sphinx():
    return load_recogniser(None)


def at_snr(wave, snr):
    return noisy(wave, wave.std() * 10 ** (-snr / 20), seed=len(wave))


def both_searches(sphinx, entries, waves):
    """Return what we hear and what pocketsphinx hears. What is no entry is None."""
    task, lexicon = Task.from_list(entries), sphinx.lexicon()
    features = [sphinx.features(wave) for wave in waves]
    phones, nothing = lexicon.pronounce(next(iter(entries)))[0], np.empty(0, np.int64)
    numbers = np.arange(sum(map(len, features)))
    spoken = [  # The frames of a pause are scored as they are.
        Spliced(0, phones, [frames, *[nothing] * (len(phones) + 1)])
        for frames in np.split(numbers, np.cumsum([len(x) for x in features])[:-1])
    ]
    contexts = np.full((len(numbers), 3), sphinx.topology.index["SIL"])
    search = sphinx.list_search(task, lexicon, sphinx.weights, spoken, contexts)
    ours = np.array([*entries, None])[search(torch.cat(features))]
    with sphinx.decoder(task, lexicon, sphinx.weights) as decode:
        return ours, np.array([text if text in entries else None for text in decode(waves)])


@pytest.mark.parametrize("skew", [1, 1e-4])
def test_words_go_wrong_as_they_do_in_pocketsphinx(sphinx, skew):
    recordings = probe("words")[:60]
    entries = {one.text: skew if n % 2 else 1 for n, one in enumerate(probe("words"))}
    waves = [at_snr(read_audio(one.clean), 10) for one in recordings]

    ours, real = both_searches(sphinx, entries, waves)

    wrong = real != [one.text for one in recordings]
    assert wrong.sum() >= 15
    assert (ours == real).mean() >= 0.85
    assert (ours == real)[wrong].mean() >= 0.7


@pytest.mark.parametrize("snr", [40, 0])
def test_phrases_are_given_up_as_in_pocketsphinx(sphinx, sentences, snr):
    texts = [text for _, text in sentences]
    entries = dict.fromkeys([*texts, texts[0].rpartition(" ")[0]], 1.0)

    ours, real = both_searches(sphinx, entries, [at_snr(wave, snr) for wave, _ in sentences])

    assert (real == texts).mean() > 0.7 if snr else (real == texts).mean() < 0.4
    assert (ours != real).sum() <= 1


def test_senones_are_those_that_pocketsphinx_aligns(sphinx, sentences):
    wave, text = sentences[0]
    decoder = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")
    decoder.set_align_text(text)
    for prepare in (lambda: None, decoder.set_alignment):
        prepare()
        decoder.start_utt()
        decoder.process_raw(to_pcm(wave).tobytes(), full_utt=True)
        decoder.end_utt()
    aligned = [(x.name, [int(s.name) for s in x]) for x in decoder.get_alignment().phones()]
    phones, senones = zip(*(one for one in aligned if one[0] != "SIL"), strict=True)

    words = Triphones(read_parameters(sphinx.folder), [text], sphinx.lexicon())

    assert words.senones[words.spans[0, phones]].tolist() == list(senones)


def test_a_text_mdef_backs_off_to_other_positions_and_to_the_phone():
    lines = [
        *("0.3", "2 n_base", "2 n_tri", "#base lft rt p attrib tmat ... state id's ..."),
        "A - - - n/a 0 0 1 2 N",
        "SIL - - - filler 1 3 4 5 N",
        "A SIL A b n/a 0 6 7 8 N",
        "A SIL A s n/a 0 9 10 11 N",
    ]
    definition = read_definition("\n".join(lines).encode())
    triples = np.array([[0, 1, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]])

    found = definition.senones_of(triples, np.array([1, 1, 0, 0]), np.array([0, 1, 1, 1]))

    assert (definition.phones, definition.matrices.tolist()) == (("A", "SIL"), [0, 1])
    assert found[:, 0].tolist() == [6, 9, 6, 0]
