"""The words that fail first: against planted error rates, and against real decoding."""

import random
from collections import Counter

import jiwer
import numpy as np
import pytest

from speechbrain_asrperf import estimate
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.estimation.sentence_rehearsal import in_place_of
from speechbrain_asrperf.estimation.weakest import NOTHING, Fates, Mistakes
from speechbrain_asrperf.language.task import Task
from tests.conftest import SHARED, needs_shared_data, word_loop

WORDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]


def planted(rates, rivals, draws, seed=0):
    words = np.arange(len(rates)).repeat(draws)
    failed = np.random.default_rng(seed).random(len(words)) < np.array(rates)[words]
    return Fates.of(words, np.where(failed, np.array(rivals)[words], words))


def task_of(weights):
    return Task.from_list(dict(zip(WORDS, np.divide(weights, sum(weights)), strict=False)))


def test_planted_failures_are_named_in_order_with_their_rivals():
    fates = planted([0.1, 0.8, 0, 0.4], [1, NOTHING, 0, 2], 200)

    found = Mistakes(task_of([1] * 4), fates, None).weakest(0.3)

    assert [(x.spoken, x.heard) for x in found] == [("no", ""), ("down", "up"), ("yes", "no")]


def test_a_word_that_is_said_more_causes_more_errors():
    fates = planted([0.2, 0.5], [1, 0], 200)

    first, second = Mistakes(task_of([9, 1]), fates, None).weakest(0.3)

    assert first.spoken == "yes" and first.error_rate < second.error_rate


def test_the_search_overrules_the_best_paths():
    paths, search = planted([0.6, 0.2, 0.2], [1, 0, 0], 200), planted([0.2, 0.6, 0], [2] * 3, 200)

    first, *_ = Mistakes(task_of([1] * 3), paths, search).weakest(0.3)

    assert (first.spoken, first.heard) == ("no", "up")


@pytest.mark.parametrize("seed", range(20))
def test_the_rates_add_up_to_the_estimate(seed):
    draw = np.random.default_rng(seed)
    size, mean = draw.integers(2, 6), draw.choice([0, 1, *draw.random(4)])
    weights, rivals = draw.dirichlet(np.ones(size)), np.roll(np.arange(size), 1)
    paths = planted(draw.uniform(0.3, 1, size), rivals, 50, seed)
    search = planted(draw.choice([0, 0.5, 1], size), rivals, 1, seed) if seed % 2 else None

    found = Mistakes(task_of(weights), paths, search).weakest(mean)

    total = sum(weights[WORDS.index(x.spoken)] * x.error_rate for x in found)
    assert total == pytest.approx(100 * mean, abs=0.02)
    assert all(0 < x.error_rate < 100 and x.heard != x.spoken for x in found)


def test_one_unlucky_draw_is_no_certain_failure():
    """In a long list, each entry is spliced once or not at all."""
    words = [f"{a} {b}" for a in WORDS for b in WORDS]
    fates = planted([0.2] * 100, [NOTHING] * 100, 1)

    found = Mistakes(Task.from_list(dict.fromkeys(words, 0.01)), fates, fates).weakest(0.2)

    assert len(found) == 5 and all(20 < x.error_rate < 35 for x in found)


@pytest.mark.parametrize("seed", range(20))
def test_words_are_matched_as_jiwer_does(seed):
    draw = random.Random(seed)
    said, heard = (draw.choices(WORDS[:4], k=draw.randint(1, 12)) for _ in range(2))

    found = in_place_of(said, heard, "")

    counts = jiwer.process_words(" ".join(said), " ".join(heard))
    right = sum(a == b for a, b in zip(said, found, strict=True))
    assert (right, found.count("")) == (counts.hits, counts.deletions)


def test_sentences_of_few_words_name_the_pair_that_sounds_alike(tmp_path):
    words = ["elephant", "fifteen", "fifty", "umbrella", "motorcycle"]
    lm, text = word_loop(tmp_path / "loop.arpa", words), [" ".join(words), " ".join(words[::-1])]

    (result,) = estimate(lm=lm, text=text, noise="pink", snr=20).conditions

    assert {result.weakest[0].spoken, result.weakest[0].heard} == {"fifteen", "fifty"}


@needs_shared_data
def test_real_commands_fail_as_often_as_is_said():
    from benchmarks.grid import Point
    from recipes.corpus import Corpus, transcribed
    from speechbrain_asrperf.estimation.conditions import Condition

    corpus, sphinx = Corpus(SHARED), load_recogniser(None)
    said = [x for x in corpus.speech("fit", "speech_commands_test") if x.text in WORDS]
    own = transcribed(said[::3])
    del said[::3]
    pairs = list(Point("fit", "", Condition("white", 10)).trial(said).pairs())
    with sphinx.decoder(task_of([1] * 10), sphinx.lexicon(), sphinx.weights) as decode:
        heard = decode([pair.heard for pair in pairs])
    wrong = Counter(pair.text for pair, x in zip(pairs, heard, strict=True) if x != pair.text)
    counts = Counter(pair.text for pair in pairs)

    (result,) = estimate(words=WORDS, speech=own, noise=corpus.noise("white"), snr=10).conditions

    real = np.array([100 * wrong[x.spoken] / counts[x.spoken] for x in result.weakest])
    assert real[:3].mean() > 100 * wrong.total() / counts.total() + 5
    assert np.abs(real - [x.error_rate for x in result.weakest]).mean() < 15
