"""The errors of whole sentences, against plain recursions and lists of every hypothesis."""

from collections import Counter
from functools import cache

import asrperf_kenlm as kenlm
import numpy as np
import pytest

from speechbrain_asrperf import EditCosts, load_phone_model, rank_lms
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.confusability import sentences
from speechbrain_asrperf.confusability.nearest import edit_costs_of
from speechbrain_asrperf.confusability.stretches import best_matches
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import Task, read_language_model
from tests.conftest import INPUTS, STORED, write_lines
from tests.oracle import random_words

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"


def random_costs(seed, size):
    rng = np.random.default_rng(seed)
    substitution = rng.uniform(1, 6, (size, size)) * (1 - np.eye(size))
    return EditCosts([f"p{n}" for n in range(size)], substitution, *rng.uniform(2, 5, (2, size)))


def distance(costs, spoken, heard):
    """The edit distance, along paths on which neither side gets more than two phones ahead."""
    spoken, heard = ([costs.phones.index(phone) for phone in x] for x in (spoken, heard))

    @cache
    def best(i, j):
        if min(i, j) < 0 or abs(i - j) > 2:
            return np.inf
        if i == j == 0:
            return 0.0
        a, b = spoken[i - 1], heard[j - 1]
        return min(
            best(i - 1, j) + costs.deletion[a],
            best(i, j - 1) + costs.insertion[b],
            best(i - 1, j - 1) + costs.substitution[a, b],
        )

    return best(len(spoken), len(heard))


@pytest.mark.parametrize("seed", range(3))
def test_each_start_keeps_its_best_matches(seed):
    costs, heard, rng = (
        random_costs(seed, 6),
        random_words(seed, 25, 7),
        np.random.default_rng(seed),
    )
    priors, phones = rng.uniform(-9, 0, len(heard)), np.append(rng.integers(6, size=70), -1)
    phones[[9, 10, 40]] = -1

    found = best_matches(costs, phones, heard, priors, 1.5, 5)

    def cost(start, stop, word):
        return distance(costs, [f"p{n}" for n in phones[start:stop]], heard[word])

    np.testing.assert_allclose(found.costs, [*map(cost, *found[:3], strict=True)], atol=1e-3)
    kept = priors[found.words] + 1.5 * (found.stops - found.starts) - found.costs
    for start in range(len(phones)):
        merits = [
            priors[word] + 1.5 * (stop - start) - cost(start, stop, word)
            for stop in range(start + 1, min(start + 10, len(phones)))
            if phones[start:stop].min() >= 0
            for word in range(len(heard))
        ]
        expected = sorted(filter(np.isfinite, merits))[-5:]
        np.testing.assert_allclose(sorted(kept[found.starts == start]), expected, atol=1e-3)


def bigram(path):
    unigrams = [
        "-99 <s> -0.3",
        "-0.7 </s>",
        "-2 <unk>",
        "-0.6 a -0.2",
        "-0.7 b -0.4",
        "-0.9 ab -0.1",
    ]
    bigrams = ["-0.2 <s> a", "-0.3 a b", "-0.5 ab </s>", "-0.4 b cab", "-1.5 b b"]
    counts = ["\\data\\", "ngram 1=7", "ngram 2=5"]
    lines = [*counts, "", "\\1-grams:", *unigrams, "-1.1 cab -0.5", "", "\\2-grams:", *bigrams]
    tabbed = [
        x if x[:1] != "-" else "\t".join(x.split(" ", 1) if x in bigrams else x.split())
        for x in lines
    ]
    return write_lines(path, [*tabbed, "", "\\end\\"])


@pytest.mark.parametrize("text", ["ab cab", "a b a", "b bac"])
@pytest.mark.parametrize("space", [(), ("p3",)])
@pytest.mark.parametrize("weighing", sentences.WEIGHINGS.values())
def test_expected_errors_are_those_of_all_hypotheses(text, space, weighing, tmp_path, monkeypatch):
    """``bac`` is unknown to the model."""
    monkeypatch.setattr(sentences, "_LEAST_ARC", 0)
    monkeypatch.setattr(sentences, "_LEAST_PAIR", 0)
    costs, lm, scale = random_costs(0, 4), bigram(tmp_path / "lm.arpa"), 0.3
    lexicon = Lexicon(spell=lambda word: tuple(f"p{'abc'.index(x)}" for x in word), separator=space)
    said, oracle = text.split(), kenlm.Model(str(lm))
    sounds = {word: lexicon.spell(word) + space for word in ("a", "b", "ab", "cab", *said)}
    phones = [phone for word in said for phone in sounds[word]]
    owner = [at for at, word in enumerate(said) for _ in sounds[word]]

    def hypotheses(start):
        if start == len(phones):
            yield [], 0.0
        for stop in range(start + 1, len(phones) + 1):
            for word in ("a", "b", "ab", "cab"):
                cost = distance(costs, phones[start:stop], sounds[word])
                ahead = (
                    weighing.head_start * (stop - start) * (phones[start:stop] != [*sounds[word]])
                )
                score = weighing.word_bonus + ahead - weighing.sharpness * scale * cost
                for rest, more in hypotheses(stop) if cost < np.inf else ():
                    yield [(word, owner[(start + stop - 1) // 2]), *rest], score + more

    counts, total = Counter(), 0.0
    for words, score in hypotheses(0):
        weight = 10 ** oracle.score(" ".join(word for word, _ in words)) * np.exp(score)
        total += weight
        for word, token in words:
            counts[token, word == said[token]] += weight
    expected = [
        max(1 - counts[n, True] / total, counts[n, False] / total) for n in range(len(said))
    ]

    task = Task.from_model(read_language_model(lm), [said, said])
    errors = sentences.sentence_errors(costs, task, Vocabulary(task, lexicon), weighing, scale)

    np.testing.assert_allclose(errors, [*expected, 0, *expected, 0], atol=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_only_the_model_tells_homophones_apart_and_only_up_to_the_decoders_order(order):
    model, oracle, words = read_language_model(LM), kenlm.Model(str(LM)), ["the", "light", "right"]
    lexicon, task = load_recogniser(None).lexicon(), Task.from_model(model, [words])

    def probability(gram):
        *_, (last, _, _) = oracle.full_scores(" ".join(gram[-order:]), bos=False, eos=False)
        return 10**last

    right, write = (
        probability([*words[:2], x]) * probability([words[1], x, "</s>"])
        for x in ("right", "write")
    )
    costs, weighing = edit_costs_of(load_phone_model()), sentences.WEIGHINGS[sentences.MISHEARD]

    errors = sentences.sentence_errors(costs, task, Vocabulary(task, lexicon), weighing, 5, order)

    assert errors == pytest.approx([0, 0, write / (right + write), 0], abs=1e-4)


@pytest.mark.parametrize("name, figure", [("1-sentences", 11.71), ("2-misheard", 10.79)])
def test_a_stored_calibration_keeps_its_meaning(name, figure):
    """The file is as a release wrote it, and the figure is the one that it gave."""
    ranking = rank_lms(LM, TEXT, calibration=STORED / f"calibration-{name}.json")

    assert ranking.models[0].word_error_rate == pytest.approx(figure, abs=0.02)


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1e3, 1e20])
def test_any_acoustic_scale_gives_a_number(scale):
    (model,) = rank_lms(LM, ["the international cat"], acoustic_scale=scale, lm_weight=2).models

    assert 33 < model.score < 1000


def test_an_unknown_word_costs_more_than_itself_and_one_without_a_sound_costs_one():
    known, long, mute = (
        rank_lms(LM, [f"the cat sat {word}"], lm_weight=2).models[0].score
        for word in ("", "international", "zzzqx")
    )

    assert known < 1 and long > 50 and mute == pytest.approx(25, abs=1)


def test_a_binary_model_gives_the_errors_of_its_arpa_file():
    arpa, binary = (rank_lms(lm, TEXT).models[0] for lm in (LM, STORED / "trie.bin"))

    assert binary.word_error_rate == pytest.approx(arpa.word_error_rate, abs=1e-3)


def test_a_long_text_is_sampled_fairly_and_an_endless_line_is_cut():
    model, most = read_language_model(LM), sentences.MOST_WORDS
    text = [["the", "cat"], ["turn", "left"]] * most + [["stop", "light"]] * most

    counts = Counter(sentences.sampled(Task.from_model(model, text)).tokens)

    assert [counts[x] for x in ("cat", "turn", "stop")] == pytest.approx([most / 6] * 3, rel=0.1)
    assert sentences.sampled(Task.from_model(model, [["cat"] * 3 * most])).is_word.sum() == most
