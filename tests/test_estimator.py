"""`AccuracyEstimator`, calibrations and their files."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from speechbrain_asrperf import (
    AccuracyEstimator,
    InputError,
    PhoneModel,
    calibrate,
    confusions,
    estimate,
)
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.curve import Curve
from speechbrain_asrperf.estimation.fitting import fit_estimators
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.rows import Row, read_rows, write_rows
from tests.conftest import STORED
from tests.oracle import oracle_matrix


def article(distances, alpha):
    """The article's full form, with constants of our own."""
    a, c = 104 - 3 * alpha**0.2, -6 + 0.9 * alpha**0.15
    b1, b2 = -0.25 - 0.02 * alpha**0.2, -0.03 - 0.05 * alpha**-0.3
    return a / (1 + np.exp(-b1 * distances[:, 0] - b2 * distances[:, 1] + c))


def sample(seed, count=300):
    rng = np.random.default_rng(seed)
    distances, alpha = rng.uniform(0, [20, 50], (count, 2)), np.exp(rng.uniform(2.3, 10, count))
    return distances, alpha, article(distances, alpha)


def rows(count, seed=0, recogniser="mine"):
    distances, alpha, accuracy = sample(seed, count)
    noise = np.random.default_rng(seed + 1).normal(0, 3, count)
    names = ("cd_speech", "cd_nonspeech", "smr_perplexity")
    return [
        Row(
            recogniser,
            f"t{n % 7}",
            True,
            Condition(f"n{n % 5}", 5.0),
            y,
            1,
            500,
            dict(zip(names, x, strict=True)),
            str(n),
        )
        for n, (x, y) in enumerate(
            zip(
                np.column_stack([distances, alpha]).tolist(),
                (accuracy + noise).tolist(),
                strict=True,
            )
        )
    ]


def test_the_full_form_is_recovered_from_any_seed():
    (distances, alpha, accuracy), unseen = sample(0), sample(1)
    estimates = []
    for seed in range(2):
        torch.manual_seed(seed)
        estimates.append(AccuracyEstimator().fit(distances, accuracy, alpha)(*unseen[:2]).detach())

    assert torch.equal(*estimates)
    assert (
        np.sqrt(((estimates[0].numpy() - unseen[2]) ** 2).mean()) < 1
    )  # The penalty costs a little.


@pytest.mark.parametrize(
    ("columns", "complexity"), [([0], None), ([0, 1], None), ([0], "smr_perplexity")]
)
def test_simpler_forms(columns, complexity):
    distances, alpha, _ = sample(2)
    distances[:, 1] *= 1 in columns
    alpha = alpha if complexity else np.full_like(alpha, 100)
    accuracy = article(distances, alpha)

    with torch.inference_mode():  # As in a recipe's hooks.
        estimator = AccuracyEstimator([f"x{n}" for n in columns], complexity)
        estimator.fit(torch.tensor(distances[:, columns]), accuracy, alpha)

    np.testing.assert_allclose(estimator(distances[:, columns], alpha).detach(), accuracy, atol=1.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_falling_form_never_rewards_distortion(seed):
    distances, alpha, _ = sample(seed, 40)
    nonsense = np.random.default_rng(seed).uniform(-20, 100, 40)
    estimator = AccuracyEstimator(["sqrt(a)", "b"], falling=True).fit(distances, nonsense, alpha)
    x = torch.tensor(sample(9)[0] * 3, requires_grad=True)

    result = estimator(x, np.logspace(0, 12, len(x)))

    assert ((result >= 0) & (result <= 100)).all() and (
        torch.autograd.grad(result.sum(), x)[0] <= 0
    ).all()


def test_saved_estimators_record_what_they_are_for(tmp_path):
    distances, alpha, accuracy = sample(3)
    fitted = AccuracyEstimator(recogniser="mine", settings={"floor_db": -30}).fit(
        distances, accuracy, alpha
    )
    fitted.save(tmp_path / "e.json")

    loaded, document = (
        AccuracyEstimator.load(tmp_path / "e.json"),
        json.loads((tmp_path / "e.json").read_text()),
    )

    assert torch.equal(loaded(distances, alpha), fitted(distances, alpha))
    assert (document["version"], document["recogniser"], document["features"]) == (
        5,
        "mine",
        {"floor_db": -30},
    )
    assert document["estimators"][0]["ranges"]["smr_perplexity"] == [alpha.min(), alpha.max()]


def test_intervals_hold_new_rows_and_end_at_the_fitted_range(tmp_path):
    write_rows(tmp_path / "rows.csv", rows(150))
    result = calibrate(tmp_path / "rows.csv", tmp_path / "c.json", form="article")
    (estimator,) = Calibration.load(tmp_path / "c.json").estimators

    held = [
        (p := predict(estimator, row.features)).low <= np.clip(row.accuracy, 0, 100) <= p.high
        for row in rows(400, 5)
    ]
    far = predict(estimator, {"cd_speech": 1, "cd_nonspeech": 200, "smr_perplexity": 100})

    assert 2.5 < result.rmse < 4.5 and 0.85 < np.mean(held) < 0.98
    assert (far.outside, far.low, far.high) == (["cd_nonspeech"], 0, 100)


def test_the_built_in_probe_keeps_the_cepstral_form():
    def heard(row, luck):
        telling = (100 - np.clip(row.accuracy, 0, 100)) / 10
        own = {"cd_speech": telling, "envelope": luck}
        return replace(row, features=own | {"probe_cd_speech": luck, "probe_envelope": telling})

    estimators = fit_estimators(
        [*map(heard, rows(12), np.random.default_rng(0).random(12), strict=True)]
    )

    assert [(x.notes["built_in"], x.notes["form"]) for x in estimators] == [
        (False, "root-cd"),
        (True, "root-cd"),
    ]


def test_rows_survive_the_round_trip(tmp_path):
    write_rows(tmp_path / "rows.csv", rows(5))
    assert read_rows(tmp_path / "rows.csv") == rows(5)


def test_calibrate_refuses_what_it_cannot_fit(tmp_path, refusal):
    path, out = tmp_path / "rows.csv", tmp_path / "c.json"
    write_rows(path, rows(3))
    assert "too few" in refusal("calibrate", path, "--out", out)
    write_rows(path, rows(9)[:5] + rows(9, recogniser="other")[5:])
    assert "several recognisers" in refusal("calibrate", path, "--out", out)
    assert "also an input" in refusal("calibrate", path, "--out", path)
    assert not out.exists()


def test_files_of_format_version_1_still_open():
    """These files are as a release wrote them. They must never be made again."""
    expected = json.loads((STORED / "expected-1.json").read_text())
    (condition,) = estimate(
        calibration=STORED / "calibration-1.json", **expected["options"]
    ).conditions
    task = {"model": STORED / "phone-model-1.npz", "words": expected["options"]["words"]}
    listener = setup.at_task(setup.idle_listener(setup.recogniser_of(task), task), task)

    assert [condition.accuracy, condition.low, condition.high] == pytest.approx(
        expected["estimate"], abs=0.3
    )
    assert listener.task_features()["sawer"] == pytest.approx(expected["sawer"], rel=1e-4)
    # `confusions` puts blanks around the entries and lets units fade, since the model is a CTC one.
    alone = [("<blank>", *listener.lexicon.pronounce(word)[0], "<blank>") for word in task["words"]]
    fading = PhoneModel.load(task["model"])
    fading.log_kappa[:, fading.phones.index("<blank>")] *= 0.6
    log_xi = oracle_matrix(fading, alone, alone)
    right = (listener.scale * log_xi).softmax(1).diagonal()
    assert confusions(**task).sawer == pytest.approx(100 * (1 - right.mean().item()), rel=1e-4)
    assert PhoneModel.load(STORED / "phone-model-1.npz").blank == "<blank>"


def test_damaged_calibrations_are_refused(tmp_path):
    text, draw, refused = (STORED / "calibration-1.json").read_text(), random.Random(0), 0
    for _ in range(150):
        document = json.loads(text)
        document["estimators"] = document["estimators"][:1]
        holder = draw.choice(
            [
                document,
                document["features"],
                *document["estimators"],
                document["estimators"][0]["notes"],
            ]
        )
        holder[draw.choice(list(holder))] = draw.choice(
            [None, "x", [], {}, float("nan"), [[1]], -1]
        )
        (tmp_path / "c.json").write_text(json.dumps(document))
        try:
            loaded = Calibration.load(tmp_path / "c.json")
            (estimator,) = loaded.choices(Kind(connected=False), False, None) or [None]
        except InputError as error:
            refused += "c.json" in str(error)
        else:
            assert (
                estimator is None
                or 0 <= predict(estimator, dict.fromkeys(estimator.inputs, 1.0)).low <= 100
            )
    assert refused > 75


@pytest.mark.parametrize("falling", [False, True])
def test_the_fits_derivatives_are_autograds(falling):
    draw = torch.Generator().manual_seed(0)
    x, z, constants, target = (
        torch.randn(shape, generator=draw, dtype=torch.float64)
        for shape in ((30, 3), (30, 1), (5, 3), (30,))
    )
    constants[0, 0] = 1  # Some ceilings are then over 100, and some under.
    curve = Curve(x, z, falling)

    errors, jacobian = curve.linearised(constants, target)

    expected = torch.func.jacrev(lambda at: curve.linearised(at, target)[0])(constants)
    assert torch.allclose(errors[:30], curve(constants) - target)
    assert 0 < errors[30:].count_nonzero() < 30
    assert torch.allclose(jacobian, expected.flatten(1))
