"""Ranking, tuning and growing language models, checked through KenLM and by recomputing."""

import itertools
import math

import asrperf_kenlm as kenlm
import numpy as np
import pocketsphinx
import pytest
import scipy
import torch

from speechbrain_asrperf import (
    SAWER,
    AcousticPerplexity,
    PhoneModel,
    confusions,
    grow_vocab,
    perplexity,
    rank_lms,
    tune_lm,
)
from speechbrain_asrperf.api.improvement import with_words
from speechbrain_asrperf.language.arpa import read_arpa, write_arpa
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.training import language_metrics
from speechbrain_asrperf.tuning.comparing import resampled_rates
from speechbrain_asrperf.tuning.rewriting import Reweighter, mixed, widened
from tests.conftest import INPUTS, SHARED, STORED, needs_shared_data, write_lines

LM, UNIGRAM = INPUTS / "lm" / "clean.arpa", INPUTS / "lm" / "unigram_only.arpa"
TEXT = INPUTS / "text" / "clean.txt"


def distribution(path, history, words):
    model, state, spare = kenlm.Model(str(path)), kenlm.State(), kenlm.State()
    model.NullContextWrite(state)
    for word in history:
        model.BaseScore(state, word, spare)
        state, spare = spare, state
    return np.array([10 ** model.BaseScore(state, word, spare) for word in words])


def assert_loads_and_is_normalised(path):
    model = read_arpa(path, keep_case=True)
    words = np.array(model.spellings, object)
    listed = [words[row] for order in range(1, model.order) for row in model.grams(order)]
    for history in [[], *listed[:: max(len(listed) // 12, 1)]]:
        assert distribution(path, history, words).sum() == pytest.approx(1, abs=1e-4)
    assert pocketsphinx.NGramModel.readfile(str(path)).size() >= model.order


def other_model(path):
    unigrams = ["-99 <s> -0.2", "-0.6 </s>", "-0.7 the -0.3", "-0.7 dog", "-0.8 cap", "-0.9 light"]
    bigrams = ["-0.3 <s> the", "-0.4 the dog", "-0.6 the cap"]
    counts = ["\\data\\", "ngram 1=6", "ngram 2=3"]
    return write_lines(path, [*counts, "\\1-grams:", *unigrams, "\\2-grams:", *bigrams, "\\end\\"])


def test_word_weights_multiply_every_distribution(tmp_path):
    model, out = read_arpa(LM), tmp_path / "out.arpa"
    weights = np.random.default_rng(0).normal(size=len(model.words))

    write_arpa(out, Reweighter(model).model(weights))

    for history in (["<s>"], ["the", "cat"], ["stop", "cap"], ["<s>", "the"]):
        expected = distribution(LM, history, model.words) * np.exp(weights)
        actual = distribution(out, history, model.words)
        np.testing.assert_allclose(actual, expected / expected.sum(), atol=1e-5)


def test_a_mixture_is_exact_on_the_listed_n_grams(tmp_path):
    models, out = [read_arpa(LM), read_arpa(UNIGRAM)], tmp_path / "out.arpa"
    write_arpa(unigram := tmp_path / "unigram.arpa", models[1])

    write_arpa(out, mixed([widened(x, models[0].words) for x in models], np.array([0.3, 0.7])))

    for *history, word in np.array(models[0].words, object)[models[0].grams(3)]:
        first, second, actual = (distribution(x, history, [word]) for x in (LM, unigram, out))
        assert actual == pytest.approx(0.3 * first + 0.7 * second, rel=1e-4)
    assert_loads_and_is_normalised(out)


@pytest.mark.parametrize("objective", ["acoustic-perplexity", "sawer"])
def test_tuning_lowers_its_objective_and_writes_what_it_reports(objective, run, tmp_path):
    out, lms = tmp_path / "tuned.arpa", [UNIGRAM, other_model(tmp_path / "other.arpa"), LM]

    result = run("tune-lm", *lms, "--text", TEXT, "--out", out, "--objective", objective)

    name = objective.replace("-", "_")
    assert result["after"][name] < result["before"][name]
    assert getattr(confusions(lm=out, text=TEXT), name) == pytest.approx(
        result["after"][name], 1e-4
    )
    assert max(result["weights"], key=result["weights"].get) == str(LM)
    assert result["before"]["perplexity"] < 1.001 * perplexity(lm=LM, text=TEXT).perplexity
    assert_loads_and_is_normalised(out)


def test_the_penalty_holds_the_model_near_its_start(tmp_path):
    out, words = tmp_path / "out.arpa", read_arpa(LM).words
    distances = []
    for penalty in (0.01, 1, 1000):
        tune_lm(LM, TEXT, out, objective="sawer", penalty=penalty)
        distances.append(abs(distribution(out, [], words) - distribution(LM, [], words)).sum())

    assert distances[0] > distances[1] > 0.003 > distances[2]


def test_the_output_keeps_the_case_of_the_model_and_may_be_gzipped(tmp_path):
    out = tmp_path / "grown.arpa.gz"
    grow_vocab(INPUTS / "lm/upper_case.arpa", ["the elephant sat"], out=out)
    assert {"ELEPHANT", "CAT", "<unk>", "<s>"} <= set(read_arpa(out).spellings)


@pytest.mark.parametrize(("objective", "surcharge"), [("sawer", 0), ("errors", 1.35)])
def test_each_addition_is_the_best_by_recomputing(objective, surcharge, tmp_path):
    """Each candidate ends its sentence, so it is in no word's history."""
    ends = ["hat", "hat", "rat", "rat", "cats", "elephant", "bright", "night", "rite"]
    text = [*TEXT.read_text().splitlines(), *(f"the cat {word}" for word in ends)]
    model, tokens = read_arpa(LM), sum(len(line.split()) + 1 for line in text)
    options = {"smoothing": 0, "acoustic_scale": 0.12}

    def sawer(words):
        grown = with_words(model, {word: math.log(ends.count(word) / tokens) for word in words})
        write_arpa(tmp_path / "trial.arpa", grown)
        return confusions(lm=tmp_path / "trial.arpa", text=text, **options).sawer

    def cost(words):
        unknown = sum(word not in words for word in ends) / (tokens - len(text))
        return sawer(words) + 100 * surcharge * unknown

    def trials_after(words):
        return {word: cost([*words, word]) for word in set(ends) - set(words)}

    result = grow_vocab(LM, text, out=tmp_path / "out.arpa", objective=objective, **options)

    so_far = []
    for addition in result.added:
        trials = trials_after(so_far)
        assert addition.word == min(trials, key=trials.get)
        assert addition.improvement == pytest.approx(
            sawer(so_far) - sawer([*so_far, addition.word]), abs=0.01
        )
        so_far.append(addition.word)
    assert len(so_far) > 2 and all(x > cost(so_far) for x in trials_after(so_far).values())
    assert (set(so_far) == set(ends)) == bool(surcharge)
    assert result.after.sawer == pytest.approx(sawer(so_far), abs=1e-3)
    assert_loads_and_is_normalised(tmp_path / "out.arpa")


def test_candidates_limit_the_growth_and_may_be_invented():
    result = grow_vocab(LM, ["the zorblat sat", "a dog sat"], candidates=["zorblat", "cow", "cat"])

    assert [x.word for x in result.added] == list(result.guessed) == ["zorblat"]
    assert any("'cow'" in warning for warning in result.warnings)
    assert grow_vocab(LM, TEXT).added == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"tune-lm {STORED}/trie.bin --text {TEXT} --out x.arpa", "Give its ARPA"),
        (f"tune-lm {LM} --text {TEXT} --out {LM}", "also an input"),
        (f"tune-lm {LM} --text {TEXT} --out {INPUTS}", "cannot write"),
        (f"tune-lm {LM} --text {TEXT} --out x.arpa --penalty -1", "--penalty"),
        (f"grow-vocab --lm {LM} --text {TEXT} --add 0", "--add"),
        (f"rank-lms {LM} --text {TEXT} --lm-weight 5,x", "list of numbers"),
        (f"rank-lms {LM} --text {TEXT} --lm-weight 5,0", "--lm-weight"),
    ],
)
def test_bad_input(arguments, cause, refusal):
    assert cause in refusal(*arguments.split())


@needs_shared_data
def test_models_of_real_toolkits_mix(tmp_path):
    names = "irstlm_queries_3gram.arpa", "kenlm_5gram.arpa", "quicklm_turtle.lm", "an4.lm"
    text = (SHARED / "text" / "assistant_queries.txt").read_text().splitlines()[::200]

    result = tune_lm([SHARED / "lm" / name for name in names], text, tmp_path / "out.arpa")

    assert result.after.acoustic_perplexity < result.before.acoustic_perplexity
    assert_loads_and_is_normalised(tmp_path / "out.arpa")


def test_a_tie_reads_as_a_tie(tmp_path):
    model, text = read_arpa(LM), TEXT.read_text().splitlines() * 3
    nudged = np.array([{"write": -0.1, "right": 0.1}.get(word, 0) for word in model.words])
    write_arpa(twin := tmp_path / "twin.arpa", Reweighter(model).model(nudged))

    best, second, last = rank_lms([UNIGRAM, twin, LM], text).models

    assert second.tied and second.behind_low <= 0 < second.behind_high
    assert last.path == str(UNIGRAM) and not last.tied and last.behind_low > 0
    assert best.low < best.word_error_rate < best.high
    # Pairing makes the interval of a difference far narrower than that of either figure.
    assert second.behind_high - second.behind_low < (best.high - best.low) / 3


def test_the_costliest_words_add_up_to_sawer():
    (model,) = rank_lms(LM, ["the zorblat sat", "zorblat write"]).models

    assert vars(model.costly_words[0]) == {
        "word": "zorblat",
        "count": 2,
        "errors": 2,
        "unknown": True,
    }
    assert 100 * sum(x.errors for x in model.costly_words) / 5 == pytest.approx(model.sawer)


def test_ranking_in_noise_and_at_several_weights(run):
    noise = "--noise", "white", "--snr", "clean,10"
    models = run("rank-lms", UNIGRAM, LM, "--text", TEXT, *noise, "--lm-weight", "6.5,10")["models"]
    alone = rank_lms([UNIGRAM, LM], TEXT).models[0]

    assert [(m["lm_weight"], m["snr"], m["path"]) for m in models] == list(
        itertools.product([6.5, 10], [None, 10], [str(LM), str(UNIGRAM)])
    )
    clean, noisy, heavy = models[0], models[2], models[4]
    assert (clean["sawer"], clean["word_error_rate"]) == (alone.sawer, alone.word_error_rate)
    assert (
        noisy["sawer"] > clean["sawer"] and noisy["word_error_rate"] > clean["word_error_rate"] + 5
    )
    assert heavy["word_error_rate"] is None
    assert heavy["sawer"] == pytest.approx(confusions(lm=LM, text=TEXT, lm_weight=10).sawer)


@pytest.mark.parametrize("kept", [0, 100])
def test_a_torch_model_scores_as_its_n_gram_twin(kept, monkeypatch):
    monkeypatch.setattr(language_metrics, "_MOST_KEPT", kept)
    words, text = read_arpa(LM).words, INPUTS / "text" / "unknown_word.txt"
    lines = [[*line.split(), "</s>"] for line in text.read_text().splitlines()]
    lines = [[word if word in words else "<unk>" for word in line] for line in lines]
    log_probs, targets = (
        torch.nn.utils.rnn.pad_sequence([torch.tensor(np.array(x)) for x in side], True)
        for side in (
            [
                [np.log(distribution(LM, ["<s>", *x[:n]], words)) for n in range(len(x))]
                for x in lines
            ],
            [[words.index(word) for word in line] for line in lines],
        )
    )
    lengths = torch.tensor([len(line) / targets.shape[1] for line in lines])
    expected = confusions(lm=LM, text=text)

    sawer, acoustic = (x(words)(log_probs, targets, lengths) for x in (SAWER, AcousticPerplexity))

    assert sawer.item() == pytest.approx(expected.sawer, rel=1e-4)
    assert acoustic.item() == pytest.approx(expected.acoustic_perplexity, rel=1e-4)


def test_a_speechbrain_lm_over_the_recognisers_units_learns():
    from speechbrain.lobes.models.RNNLM import RNNLM

    units, kappa = ["<blank>", "a", "b", "c"], torch.full((4, 4), -1.0).fill_diagonal_(0)
    model = PhoneModel(
        units, torch.full((4, 1), 0.5), kappa, "<blank>", info={"units": {"kind": "letters"}}
    )
    metric, tokens = (
        AcousticPerplexity(units, model=model),
        torch.tensor([[0, 1, 2, 3, 1, 2, 3, 0]]),
    )
    torch.manual_seed(0)
    network = RNNLM(4, 8, rnn_layers=1, rnn_neurons=16, dnn_neurons=16, dropout=0)
    optimiser, history = torch.optim.Adam(network.parameters(), 0.03), []
    for _ in range(40):
        optimiser.zero_grad()
        history.append(metric(network(tokens[:, :-1]), tokens[:, 1:]))
        history[-1].log().backward()
        optimiser.step()

    assert history[0] > 1.8 and history[-1] < 1.05


@pytest.mark.parametrize("lines", [1, 3, 400, 4000])
def test_the_interval_is_that_of_the_words_however_the_lines_are_broken(lines):
    errors = np.random.default_rng(0).random(8000) < 0.3
    task = Task.from_model(read_arpa(LM), [list(x) for x in np.array_split(["cat"] * 8000, lines)])
    by_token = np.zeros(len(task.tokens))
    by_token[task.is_word] = errors

    rates = resampled_rates(task, {"errors": by_token}, seed=0)["errors"]

    assert rates[0] == pytest.approx(100 * errors.mean())
    assert rates[1:].std() == pytest.approx(100 * scipy.stats.sem(errors), rel=0.35)


def test_models_stay_paired_if_one_keeps_a_hyphen(tmp_path):
    """The two then count a long text's words differently, and take samples of different sizes."""
    draw, words = np.random.default_rng(0), TEXT.read_text().split()
    text = [" ".join(draw.choice(words, 8)) for _ in range(700)] + ["the cat-cat sat"] * 12
    write_arpa(twin := tmp_path / "twin.arpa", with_words(read_arpa(LM), {"cat-cat": -12.0}))
    lexicon = write_lines(tmp_path / "lexicon.txt", ["cat-cat K AE T K AE T"])

    best, second = rank_lms([twin, LM], text, lexicon=lexicon).models

    assert second.behind_high - second.behind_low < (best.high - best.low) / 2
