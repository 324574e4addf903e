"""Designing voice commands: collisions, false accepts, wordings, wake words and invented names."""

import itertools
import math

import numpy as np
import pytest

from speechbrain_asrperf import (
    EditCosts,
    InputError,
    PhoneModel,
    choose_wording,
    confusions,
    load_phone_model,
    log_confusability,
    measure,
    wake_words,
)
from speechbrain_asrperf.cli.main import main
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.tuning.triggers import _search
from speechbrain_asrperf.tuning.wording import choose_wordings, list_error
from tests.conftest import INPUTS, write_lines
from tests.oracle import oracle_log_xi

TEXT = ["my computer is slow", "the commuter train was late", "ask alexander", "ask alexander"]


def test_pairs_show_their_phones_and_entries_inside_others():
    result = confusions(words=["fifty", "fifteen", "stop", "stopwatch", "top", "write", "right"])

    phones = {(pair.spoken, pair.heard): pair.phones for pair in result.pairs}
    assert phones["fifty", "fifteen"] == [["", "N"]] and phones["write", "right"] == []
    assert {(x.inner, x.outer) for x in result.contained} == {
        ("fifty", "fifteen"),
        ("stop", "stopwatch"),
        ("top", "stop"),
        ("top", "stopwatch"),
    }


def test_entries_of_a_ctc_model_lie_between_blanks():
    # An "s" fades to a blank, and is nothing like the other letters.
    kappa = -12 * (1 - np.eye(5))
    kappa[3, 4] = -1
    info = {"units": {"kind": "letters"}}
    model = PhoneModel(list("tops-"), [[0.3]] * 5, kappa, "-", 0.4, info)
    spoken, heard = (["-", *word, "-"] for word in ("stop", "top"))
    fading = model.with_kappa(kappa * [1, 1, 1, 1, 0.6])
    c = math.exp(oracle_log_xi(fading, spoken, heard) - oracle_log_xi(fading, spoken, spoken))

    first, _ = confusions(model=model, words=["stop", "top"], acoustic_scale=1).pairs

    assert (first.spoken, first.probability) == ("stop", pytest.approx(c / (1 + c), rel=1e-4))
    assert first.probability > 0.1
    assert confusions(model=model, words=["stop" * 100]).sawer == pytest.approx(0, abs=1e-4)
    with pytest.raises(InputError, match="has 401 phones"):
        confusions(model=model, words=["stop" * 100 + "s"])


def test_noise_makes_a_list_more_confusable():
    words = ["fin", "thin", "sin", "elephant", "go", "no"]
    result, clean = (
        confusions(words=words, noise="white", snr=[None, 15, 0]),
        confusions(words=words),
    )

    figures = [condition.sawer for condition in result.conditions]
    assert clean.sawer == figures[0] < figures[1] < figures[2] == result.sawer
    assert result.pairs[0].probability > clean.pairs[0].probability
    assert len(result.pairs) == len(clean.pairs) and result.pairs[-1].condition == "white 0dB"


def test_fail_above_sets_the_exit_status(tmp_path, capsys, refusal):
    def status(words, *more):
        path = write_lines(tmp_path / "words.txt", words)
        return main(["confusions", "--words", str(path), "--fail-above", "0.2", *map(str, more)])

    outside = write_lines(tmp_path / "outside.txt", ["umbrellas"])

    assert status(["elephant", "umbrella"]) == 0
    assert status(["elephant", "umbrella"], "--against", outside) == 1
    assert status(["write", "right"]) == 1 and "Failed" in capsys.readouterr().out
    assert "from 0 to 1" in refusal("confusions", "--words", outside, "--fail-above", "20")


def test_a_false_accept_has_the_probability_of_its_definition():
    model, cat, cap = load_phone_model(), ["K", "AE", "T"], ["K", "AE", "P"]
    expected = math.exp((oracle_log_xi(model, cat, cap) - oracle_log_xi(model, cat, cat)) / 6.5)

    worst, _ = confusions(words=["cap", "shoe"], against=["cat", "cap", "Cat!"]).false_accepts

    assert (worst.entry, worst.triggers[0].spoken, worst.triggers[0].count) == ("cap", "cat", 2)
    assert worst.triggers[0].probability == pytest.approx(expected, rel=1e-4)
    assert worst.rate == pytest.approx(10_000 * expected, rel=1e-4)


@pytest.mark.parametrize("edit_costs", [None, "model"])
def test_wake_words_are_ranked_by_what_sets_them_off(edit_costs):
    words = ["computer", "alex", "jabberwocky", "train was"]

    found = wake_words(words, TEXT, edit_costs=edit_costs).candidates

    triggers = {x.entry: [(t.spoken, t.count, t.probability) for t in x.triggers] for x in found}
    assert found[0].entry == "jabberwocky" and found[0].rate < found[1].rate / 10
    assert triggers["computer"][0] == ("computer", 1, pytest.approx(1, abs=1e-4))
    assert triggers["computer"][1][0] == "commuter" and triggers["alex"][0][:2] == ("alexander", 2)
    assert triggers["train was"][0][0] == "train was"


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_stretch_that_ends_at_each_phone(seed):
    generator, names = np.random.default_rng(seed), list("abcd")
    costs = EditCosts(names, generator.uniform(0, 9, (4, 4)), *generator.uniform(1, 5, (2, 4)))
    text, keyword = generator.integers(4, size=25, dtype=np.int16), generator.integers(4, size=4)
    distances, starts = np.full(25, np.inf, np.float32), np.zeros(25, np.int64)
    table = costs.substitution[:, keyword].copy()

    _search(text, table, costs.insertion[keyword], costs.deletion, distances, starts)

    for end in range(25):
        stretches = [[names[n] for n in text[start : end + 1]] for start in range(end + 1)]
        each = -log_confusability(costs, stretches, [[names[n] for n in keyword]])[:, 0]
        assert distances[end] == pytest.approx(each.min()) == each[starts[end]].item()


@pytest.mark.parametrize("seed", range(5))
def test_the_search_for_wordings_finds_the_best_set(seed):
    generator = np.random.default_rng(seed)
    c = (generator.random((18, 18)) ** 6).clip(min=np.eye(18)).astype(np.float32)
    weights, options = generator.dirichlet(np.ones(6)), np.arange(18).reshape(6, 3).tolist()

    best = min(itertools.product(*options), key=lambda x: list_error(c, weights, [*x]) @ weights)

    assert choose_wordings(c, weights, options, 0).tolist() == list(best)


def test_the_chosen_wordings_have_the_lowest_sawer(run, tmp_path):
    lines = ["Lights on | illuminate\t3", "lights off | darken", "go | no", "no"]
    out = tmp_path / "chosen.txt"

    result = run("choose-wording", "--words", write_lines(tmp_path / "w.txt", lines), "--out", out)

    sets = itertools.product(["lights on\t3", "illuminate\t3"], ["lights off", "darken"])
    least = min(confusions(words=[*two, "go", "no"]).sawer for two in sets)
    assert result["sawer"] == pytest.approx(least, rel=1e-4) == confusions(words=out).sawer
    assert result["sawer"] < result["first_sawer"] and result["commands"][2]["others"] == ["no"]
    with pytest.raises(InputError, match="both be 'no'"):
        choose_wording(["no", "no"])


def test_invented_names_are_guessed_and_marked(capsys, sentences):
    result = confusions(words=["zorblat", "hey zörblat", "stop"])

    assert result.guessed == dict.fromkeys(["zorblat", "zörblat"], "Z AO R B L AH T")
    assert "guessed" in result.warnings[0]
    assert main(["confusions", "--words", str(INPUTS / "words/unknown_word.txt")]) == 0
    assert "zorblat (guessed)" in capsys.readouterr().out
    heard = measure(speech=sentences[:1], words=[sentences[0][1], "zorblat"])
    assert heard.conditions[0].accuracy == 100
    with pytest.raises(InputError, match="'r2d2'"):
        confusions(words=["r2d2", "zorblat"])


def test_without_the_extra_every_missing_word_is_named(monkeypatch):
    monkeypatch.setattr(setup, "can_guess", lambda: False)
    names = ["zorblat" + "".join(end) for end in itertools.product("abcdefg", repeat=3)]

    with pytest.raises(InputError, match="g2p") as error:
        confusions(words=names)

    assert all(f"'{name}'" in str(error.value) for name in names)
