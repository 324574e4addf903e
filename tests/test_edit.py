"""Weighted edit distance against RapidFuzz and the textbook recurrence, and nearest words."""

import random

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from speechbrain_asrperf import (
    EditCosts,
    InputError,
    confusions,
    edit_costs_of,
    load_phone_model,
    log_confusability,
    nearest_words,
    rank_lms,
)
from speechbrain_asrperf.acoustics.edit_costs import read_edit_costs
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.confusability.pairs import log_xi_of_pairs
from tests.conftest import INPUTS, write_lines
from tests.oracle import oracle_matrix, random_model, random_words

PHONES = [f"p{n}" for n in range(6)]
UNIT = EditCosts(PHONES, 1 - np.eye(6), np.ones(6), np.ones(6))


def textbook(costs, spoken, heard):
    a, b = ([PHONES.index(phone) for phone in word] for word in (spoken, heard))
    row = np.cumsum([0, *costs.insertion[b]], dtype=float)
    for i in a:
        new = [row[0] + costs.deletion[i]]
        for at, j in enumerate(b):
            ways = row[at] + costs.substitution[i, j], row[at + 1] + costs.deletion[i]
            new.append(min(*ways, new[-1] + costs.insertion[j]))
        row = new
    return row[-1]


def test_uniform_weights_match_rapidfuzz():
    costs = EditCosts(PHONES, 4 * UNIT.substitution, 2 * UNIT.insertion, 3 * UNIT.deletion)
    spoken, heard = random_words(0, 70, 9), random_words(1, 300, 12)

    expected = cdist(
        spoken, heard, scorer=Levenshtein.distance, scorer_kwargs={"weights": (2, 3, 4)}
    )

    assert (-log_confusability(costs, spoken, heard)).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_costs_for_each_phone_match_the_recurrence(seed):
    generator = np.random.default_rng(seed)
    costs = EditCosts(PHONES, generator.uniform(0, 9, (6, 6)), *generator.uniform(0, 5, (2, 6)))
    spoken, heard = random_words(seed, 35, 4), random_words(seed + 5, 40, 7)

    expected = [[-textbook(costs, a, b) for b in heard] for a in spoken]

    np.testing.assert_allclose(log_confusability(costs, spoken, heard), expected, atol=1e-4)


@pytest.mark.parametrize("kind", [{}, {"states": 1, "ctc": True}, {"spread": 300}])
def test_chosen_pairs_match_the_oracle(kind):
    model, words = random_model(0, **kind), random_words(1, 8, 9)
    partners = np.random.default_rng(0).integers(8, size=(8, 5), dtype=np.int32)

    expected = np.take_along_axis(oracle_matrix(model, words, words).numpy(), partners, 1)

    np.testing.assert_allclose(log_xi_of_pairs(model, words, partners), expected)


def test_nearest_words_are_nearly_the_exact_ones():
    model, entries = load_phone_model(), load_recogniser(None).lexicon().entries
    words = [entries[word][0] for word in random.Random(0).sample(list(entries), 3000)]
    exact = log_confusability(model, words, words).fill_diagonal_(-torch.inf)

    numbers, log_xi = nearest_words(model, words)

    torch.testing.assert_close(log_xi, exact.gather(1, numbers))
    assert (log_xi >= exact.topk(10).values[:, -1:] - 1e-3).float().mean() > 0.98
    assert (log_xi.diff() <= 0).all()


def test_a_models_costs_follow_its_sounds():
    costs = edit_costs_of(load_phone_model())
    m, n, sh = costs.topology.numbers(["M", "N", "SH"])
    assert costs.substitution[m, m] == 0 < 3 * costs.substitution[m, n] < costs.substitution[m, sh]


def test_a_table_fills_its_gaps_and_may_be_in_any_unit(tmp_path):
    def read(unit):
        rows = [f"p0,p1,{unit}", f",p2,{2 * unit}", f"p3,-,{3 * unit}", f"p4,p5,{4 * unit}"]
        return read_edit_costs(write_lines(tmp_path / "c.csv", ["spoken,heard,cost", *rows]), UNIT)

    costs = read(100)
    unit = costs.substitution[0, 1]

    np.testing.assert_allclose(costs.substitution[1] / unit, [1, 0, 4, 4, 4, 4])
    np.testing.assert_allclose(costs.insertion / unit, [4, 4, 2, 3, 4, 4], rtol=1e-6)
    np.testing.assert_allclose(read(0.01).substitution, costs.substitution)
    assert costs.mean_substitution == pytest.approx(1)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a,b,cost", "p0,p1,1"], "columns"),
        (["spoken,heard,cost", "p0,q,1"], ":2: .* no phone 'q'"),
        (["spoken,heard,cost", "p0,p1,-1"], "negative"),
        (["spoken,heard,cost", "p0,p1,1", "p0,p1,2"], ":3: .* differs"),
    ],
)
def test_bad_tables(lines, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_edit_costs(write_lines(tmp_path / "costs.csv", lines), UNIT)


def test_edit_costs_can_be_chosen_in_the_commands(tmp_path):
    words = ["cat", "cap", "bat", "elephant"]
    table = write_lines(tmp_path / "costs.csv", ["spoken,heard,cost", "k,b,0.01", "T,P,1"])
    lms, text = (
        [INPUTS / "lm/unigram_only.arpa", INPUTS / "lm/clean.arpa"],
        INPUTS / "text/clean.txt",
    )

    exact, cheap, own = (confusions(words=words, edit_costs=x) for x in (None, "model", table))

    assert {cheap.pairs[0].spoken, cheap.pairs[0].heard} == {"cat", "cap"}
    assert cheap.sawer == pytest.approx(exact.sawer, rel=0.5) and cheap.sawer != exact.sawer
    assert {own.pairs[0].spoken, own.pairs[0].heard} == {"cat", "bat"}
    assert rank_lms(lms, text, edit_costs="model").models[0].path == str(lms[1])
