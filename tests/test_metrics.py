"""Acoustic perplexity and SAWER against their definition, summed word by word with KenLM."""

import math
import tracemalloc

import asrperf_kenlm as kenlm
import numpy as np
import pytest
import torch

from speechbrain_asrperf import PhoneModel, confusions, load_phone_model, perplexity, rank_lms
from speechbrain_asrperf.confusability import competition, metrics
from speechbrain_asrperf.language.lexicon import ARPABET, read_lexicon
from tests.conftest import INPUTS, STORED, write_lines
from tests.oracle import oracle_log_xi, random_model, random_words

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
LEXICON = INPUTS / "lexicon" / "clean.dict"
ENTRIES = read_lexicon(LEXICON, ARPABET)


@pytest.fixture(scope="module")
def c():
    """The confusions of the test lexicon at a scale of 0.05, from the explicit product machine."""
    model = load_phone_model()

    def best(spoken, word):
        return max(oracle_log_xi(model, spoken, heard) for heard in ENTRIES[word])

    return {
        (w, x): np.mean([math.exp(0.05 * (best(v, x) - best(v, w))) for v in ENTRIES[w]])
        for w in ENTRIES
        for x in ENTRIES
    }


def by_definition(c, text, smoothing):
    """Return, for each word said, the probability of hearing each word."""
    model, tokens = kenlm.Model(str(LM)), []
    for words in map(str.split, text.read_text().splitlines()):
        for at, w in enumerate(words):
            p = {x: 10 ** [*model.full_scores(" ".join([*words[:at], x]))][-2][0] for x in ENTRIES}
            total = sum(c.get((w, x), 0) * p[x] for x in p) + smoothing
            tokens.append((w, {x: c[w, x] * p[x] / total for x in p} if w in p else {}))
    return tokens


@pytest.mark.parametrize("lm", [LM, STORED / "trie.bin"], ids=["arpa", "binary"])
@pytest.mark.parametrize(
    ("text", "smoothing"), [(TEXT, 0), (INPUTS / "text/unknown_word.txt", 0.01)]
)
def test_exact_under_back_off(c, lm, text, smoothing):
    tokens = by_definition(c, text, smoothing)
    right = [heard[w] for w, heard in tokens if heard]

    result = confusions(
        lm=lm, text=text, lexicon=LEXICON, acoustic_scale=0.05, smoothing=smoothing, top=12
    )

    assert result.sawer == pytest.approx(100 * (1 - sum(right) / len(tokens)), rel=1e-5)
    assert result.acoustic_perplexity == pytest.approx(math.exp(-np.log(right).mean()), rel=1e-5)
    assert result.sawer / 100 <= 1 - len(right) / len(tokens) / result.acoustic_perplexity
    assert result.approximate == (lm != LM)
    assert len(result.pairs) == 12 * len({w for w, heard in tokens if heard})
    for pair in result.pairs:
        expected = np.mean([heard[pair.heard] for w, heard in tokens if w == pair.spoken])
        assert pair.probability == pytest.approx(expected, rel=1e-4)


def test_a_short_shortlist_stays_near_the_exact_sum(monkeypatch):
    monkeypatch.setattr(competition, "SHORTLIST", 6)
    exact, rough = (confusions(lm=lm, text=TEXT).sawer for lm in (LM, STORED / "trie.bin"))
    assert rough == pytest.approx(exact, rel=0.02) and rough != exact


def test_weighted_list(c):
    counts = {
        w: float(n)
        for w, n in map(str.split, (INPUTS / "words/weights.txt").read_text().splitlines())
    }
    right = {w: counts[w] / sum(c[w, x] * counts[x] for x in counts) for w in counts}

    result = confusions(words=INPUTS / "words/weights.txt", lexicon=LEXICON, acoustic_scale=0.05)

    assert result.sawer == pytest.approx(
        100 * (1 - sum(right[w] * counts[w] for w in counts) / 64), rel=1e-5
    )
    assert result.homophones == [["write", "right"]]
    assert (result.pairs[0].spoken, result.pairs[0].heard) == ("write", "right")


def test_homophones_leave_the_lexical_perplexity(tmp_path):
    lexicon = write_lines(tmp_path / "same.dict", [f"{word} K AE T" for word in ENTRIES])
    words = INPUTS / "words/weights.txt"

    result = confusions(words=words, lexicon=lexicon)

    assert result.acoustic_perplexity == pytest.approx(perplexity(words=words).perplexity)
    alike = {(w, x): 1 for w in ENTRIES for x in ENTRIES}
    expected = np.log([heard[w] for w, heard in by_definition(alike, TEXT, 0)])
    result = confusions(lm=LM, text=TEXT, lexicon=lexicon, smoothing=0)
    assert result.acoustic_perplexity == pytest.approx(math.exp(-expected.mean()), rel=1e-5)


def test_words_that_cannot_be_confused_give_one_and_zero(tmp_path):
    phones = [f"p{n}" for n in range(len(ENTRIES))]
    model = PhoneModel(phones, torch.full((len(phones), 1), 0.5), torch.eye(len(phones)).log())
    lexicon = write_lines(tmp_path / "apart.dict", map(" ".join, zip(ENTRIES, phones, strict=True)))

    result = confusions(model=model, lm=LM, text=TEXT, lexicon=lexicon, smoothing=0)

    assert (result.acoustic_perplexity, result.sawer) == pytest.approx((1, 0), abs=1e-9)
    assert result.pairs == []


def random_task(tmp_path, seed, count):
    words = random_words(seed, count, 5) + random_words(seed + 1, count // 3, 5)
    lines = [f"w{number % count} {' '.join(phones)}" for number, phones in enumerate(words)]
    weights = np.random.default_rng(seed).uniform(1, 50, count)
    return {
        "model": random_model(seed, states=1),
        "lexicon": write_lines(tmp_path / "random.dict", lines),
        "words": [f"w{number}\t{weight}" for number, weight in enumerate(weights)],
    }


@pytest.mark.parametrize("seed", range(4))
def test_bound_and_blocks(seed, tmp_path, monkeypatch):
    task = random_task(tmp_path, seed, 200)
    whole = confusions(**task)
    monkeypatch.setattr(metrics, "CELLS_AT_ONCE", 1)
    in_blocks = confusions(**task)

    assert 0 < whole.sawer / 100 <= 1 - 1 / whole.acoustic_perplexity
    assert in_blocks.sawer == pytest.approx(whole.sawer)


def test_memory_is_far_below_that_of_all_pairs(tmp_path, monkeypatch):
    task = random_task(tmp_path, 0, 4000)
    monkeypatch.setattr(metrics, "CELLS_AT_ONCE", 100_000)
    confusions(**task | {"words": task["words"][:2]})
    tracemalloc.start()
    confusions(**task, top=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 0.15 * 8 * 4000**2


def test_phrases_are_whole_entries():
    result = confusions(words=INPUTS / "words/phrases.txt", top=1)
    assert {result.pairs[0].spoken, result.pairs[0].heard} == {"turn right", "turn light"}


def test_a_missing_pronunciation_is_named(refusal, monkeypatch):
    monkeypatch.setattr("speechbrain_asrperf.estimation.setup.can_guess", lambda: False)
    assert "'zorblat'" in refusal("confusions", "--words", INPUTS / "words/unknown_word.txt")


def test_a_smaller_vocabulary_gains_nothing_by_its_unknown_words(tmp_path):
    lines = ["\\data\\", "ngram 1=3", "\\1-grams:", "-99 <s>", "-0.3 </s>", "-0.3 the", "\\end\\"]
    tiny, unigram = write_lines(tmp_path / "tiny.arpa", lines), INPUTS / "lm/unigram_only.arpa"

    best, middle, worst = rank_lms([tiny, LM], TEXT, base=unigram).models

    assert [best.path, middle.path, worst.path] == [str(LM), str(unigram), str(tiny)]
    assert worst.perplexity < best.perplexity and worst.sawer >= worst.oov_rate > 70
    assert best.gain == pytest.approx(
        math.log2(middle.acoustic_perplexity / best.acoustic_perplexity)
    )
    assert best.improvement == pytest.approx(middle.sawer - best.sawer) and worst.warnings


@pytest.mark.parametrize(
    "task", [{"lm": LM, "text": TEXT}, {"words": INPUTS / "words/weights.txt"}]
)
def test_the_sum_for_other_devices_matches_the_compiled_one(task, monkeypatch):
    expected = confusions(**task, acoustic_scale=0.05)
    monkeypatch.setattr(competition, "COMPILED_DEVICES", ())
    monkeypatch.setattr(competition, "_sum_exactly", None)

    result = confusions(**task, acoustic_scale=0.05)

    assert result.sawer == pytest.approx(expected.sawer)
    assert {(p.spoken, p.heard): p.probability for p in result.pairs} == pytest.approx(
        {(p.spoken, p.heard): p.probability for p in expected.pairs}
    )
