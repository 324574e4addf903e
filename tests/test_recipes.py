"""Each recipe's quick mode, run as a user runs it."""

import shutil
import subprocess
import sys

import pytest

from speechbrain_asrperf import PhoneModel, estimate
from speechbrain_asrperf.tables import read_table
from tests.conftest import ROOT, SHARED, needs_shared_data

pytestmark = needs_shared_data


def run_recipe(name, out, *options):
    """Run a recipe, and return a function that reads its tables."""
    arguments = ["--data_folder", SHARED, "--output_folder", out, "--quick", "True", *options]
    command = [sys.executable, "train.py", f"../../hparams/{name}.yaml", *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT / "recipes" / name, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return lambda table: [row for _, row in read_table(out / f"{table}.csv")]


@pytest.fixture(scope="module")
def an4(tmp_path_factory):
    out = tmp_path_factory.mktemp("an4")
    return out, run_recipe("an4", out)


def test_an4(an4):
    from speechbrain.inference.ASR import EncoderASR

    out, table = an4
    assert [0 < float(row["sawer"]) < 100 for row in table("epochs")] == [True, True]
    assert int(table("test")[0]["words"]) > 50
    assert len(PhoneModel.load(out / "phones.npz").phones) == len(
        EncoderASR.from_hparams(out / "model").tokenizer
    )


def test_enhancement(an4, tmp_path):
    table = run_recipe("enhancement", tmp_path, "--other_recogniser", an4[0] / "model")

    assert [row["model"] for row in table("systems")] == [
        "none",
        "spectral-2",
        "cepstral-2",
        "estimate-2",
    ]
    assert all(float(row["wer"]) >= 0 and row["other_wer"] for row in table("systems"))
    assert len({row["spectral_loss"] + row["estimate"] for row in table("checkpoints")}) == 6
    assert all(float(row["best"]) <= float(row["estimate"]) for row in table("picks"))


def test_calibration(tmp_path):
    table = run_recipe("calibration", tmp_path, "--model", "pocketsphinx")

    task = {"lm": SHARED / "lm" / "an4.lm", "text": ["enter one two"], "method": "cepstral"}
    result = estimate(calibration=tmp_path / "calibration.json", snr=10, **task)

    assert 0 <= result.conditions[0].accuracy <= 100 and len(table("rows")) == 4
    assert "cepstral" in [row["method"] for row in table("errors")]


@pytest.mark.skipif(not shutil.which("irstlm"), reason="irstlm is not installed")
def test_language_model(tmp_path):
    table = run_recipe("language_model", tmp_path)

    assert [row["model"] for row in table("models")] == ["novels-500.arpa", "wikipedia-500.arpa"]
    assert all(float(row["wer"]) > 0 for row in table("models"))
