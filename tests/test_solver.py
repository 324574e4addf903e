"""The kernel and the torch reference against the explicit product machine."""

import itertools

import pytest
import torch

from speechbrain_asrperf import InputError, PhoneModel, log_confusability
from speechbrain_asrperf.confusability import kernel, layout, reference, solver
from speechbrain_asrperf.confusability.chains import string_chains
from tests.oracle import oracle_matrix, random_model, random_words

KINDS = [{"states": 1}, {"states": 2}, {"states": 3}, {"states": 1, "ctc": True}]


def with_gradients(model):
    kappa = model.log_kappa.clone().requires_grad_()
    return PhoneModel(model.phones, model.stay, kappa, model.blank, model.skip)


@pytest.fixture
def kernel_only(monkeypatch):
    monkeypatch.setattr(reference, "log_xi", lambda *_: pytest.fail("the kernel gave up"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_kernel_matches_oracle(kind, seed, kernel_only):
    # Three phones, so that many words share beginnings and endings, and repeat a phone.
    model = random_model(seed, phones=3, **kind)
    spoken, heard = random_words(seed, 19, 3, phones=3), random_words(seed + 9, 45, 6, phones=3)

    result = log_confusability(model, spoken, heard)

    torch.testing.assert_close(result, oracle_matrix(model, spoken, heard), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kind", [*KINDS, {"states": 6}])
@pytest.mark.parametrize(("count", "longest"), [(1, 1), (1, 4), (6, 1), (12, 2)])
def test_words_may_be_all_ending_or_all_alike(kind, count, longest, kernel_only):
    model, spoken = random_model(count, phones=2, **kind), random_words(0, 3, 2, phones=2)
    heard = 2 * random_words(longest, count, longest, phones=2)

    result = log_confusability(model, spoken, heard)

    torch.testing.assert_close(result, oracle_matrix(model, spoken, heard), rtol=1e-9, atol=1e-9)


def test_every_beginning_and_ending_is_solved_once():
    parts = list(itertools.product(["p0", "p1", "p2"], repeat=2))
    model, words = random_model(0, states=3), [a + b for a in parts for b in parts]

    heard = layout.lay_out_heard(model, string_chains(model, words))[1]

    assert (len(heard.beginnings) - kernel.IDLE, len(heard.endings)) == (3 + 9, 3 + 9)


@pytest.mark.parametrize("kind", KINDS)
def test_reference_matches_oracle(kind):
    model = with_gradients(random_model(1, phones=3, **kind))
    spoken, heard = random_words(2, 7, 5, phones=3), random_words(3, 9, 5, phones=3)

    result = log_confusability(model, spoken, heard)

    assert result.requires_grad
    torch.testing.assert_close(result, oracle_matrix(model, spoken, heard))


@pytest.mark.parametrize("spread", [30, 300])
@pytest.mark.parametrize("kind", KINDS[2:])
def test_long_unlike_words(spread, kind):
    model = random_model(4, spread=spread, **kind)
    words = [*random_words(5, 2, 13, shortest=12), ["p0"], ["p1"] * 14]
    expected = oracle_matrix(model, words, words)

    assert expected.min() < -4 * spread  # Far below what float32, or even float64, can hold.
    torch.testing.assert_close(log_confusability(model, words, words), expected)


def test_states_that_never_loop():
    model = random_model(6, states=2)
    model.stay[:3] = 0
    words = [*random_words(7, 12, 3), ["p0"], ["p1", "p2"]]
    expected = oracle_matrix(model, words, words)

    assert expected.isinf().any()  # Such words cannot stretch to the length of another.
    torch.testing.assert_close(log_confusability(model, words, words), expected)


def test_kappa_above_one_does_not_overflow():
    model = PhoneModel(["p0"], [[0.5]], torch.tensor([[3.999]], dtype=float).log())
    words = [["p0"] * 25]

    torch.testing.assert_close(
        log_confusability(model, words, words), oracle_matrix(model, words, words)
    )


@pytest.mark.parametrize("kind", KINDS[2:])
def test_gradients(kind):
    model = random_model(8, phones=2, spread=2, **kind)
    words = [["p0"], ["p1", "p1", "p0"]]

    def solve(stay, log_kappa):
        varied = PhoneModel(model.phones, stay, log_kappa, model.blank, model.skip)
        return log_confusability(varied, words, words)

    inputs = model.stay.requires_grad_(), model.log_kappa.requires_grad_()
    assert torch.autograd.gradcheck(solve, inputs, fast_mode=True)


def test_tiles_of_heard_words_change_nothing(monkeypatch):
    model, words = random_model(9), random_words(10, 300, 7)
    whole = log_confusability(model, words[:40], words)
    monkeypatch.setattr(solver, "_HEARD_AT_ONCE", 37)

    torch.testing.assert_close(log_confusability(model, words[:40], words), whole)


def test_no_words_give_an_empty_matrix():
    assert log_confusability(random_model(0), [], [["p0"]]).shape == (0, 1)


@pytest.mark.parametrize(("word", "cause"), [(["P0"], "no phone 'P0'"), ([], "non-empty")])
def test_bad_pronunciations(word, cause):
    with pytest.raises(InputError, match=cause):
        log_confusability(random_model(0), [word], [["p0"]])


def test_a_sum_that_diverges_is_refused():
    with pytest.raises(InputError, match="< 1"):
        PhoneModel(["a"], [[0.9]], [[1.0]])


@pytest.mark.parametrize("spread", [3, 30, 300])
@pytest.mark.parametrize("kind", KINDS[2:])
def test_single_precision_keeps_the_range_and_six_digits(spread, kind):
    exact = random_model(11, phones=3, spread=spread, **kind)
    model = PhoneModel(exact.phones, exact.stay, exact.log_kappa.float(), exact.blank, exact.skip)
    words = random_words(12, 14, 7, phones=3)
    result = log_confusability(model, words, words)

    assert result.dtype == torch.float32
    expected = oracle_matrix(exact, words, words)
    torch.testing.assert_close(result.double(), expected, rtol=5e-7, atol=5e-6)
