"""The Triton kernel under the interpreter, compiled for sm_90, and on a card."""

import os
import subprocess
import sys

import pytest
import torch

from speechbrain_asrperf import confusions, log_confusability
from speechbrain_asrperf.confusability import reference, solver
from tests.conftest import INPUTS, ROOT, needs_a_card
from tests.oracle import oracle_matrix, random_model, random_words

triton = pytest.importorskip("triton")


def check_kernel(device):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "TRITON_DEVICES", (device,))
        patch.setattr(solver, "_CpuHeard", None)
        # Words too long for the registers, and pairs beyond float64, go to the reference.
        model, words = random_model(4, spread=100), [["p1"] * 21, ["p0"], ["p2"] * 4]
        result = log_confusability(model.to(device), words, words)
        torch.testing.assert_close(result.cpu(), oracle_matrix(model, words, words))

        patch.setattr(reference, "log_xi", None)
        for kind in ({"states": 3}, {"states": 1}, {"states": 1, "ctc": True}):
            model = random_model(0, phones=3, **kind)
            spoken, heard = random_words(1, 5, 4, phones=3), random_words(2, 150, 5, phones=3)
            result = log_confusability(model.to(device), spoken, heard).cpu()
            torch.testing.assert_close(
                result, oracle_matrix(model, spoken, heard), rtol=0, atol=1e-9
            )


def test_the_kernel_under_the_interpreter():
    # Triton reads the variable when it is imported.
    code = "from tests.test_gpu import check_kernel; check_kernel('cpu')"
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, check=True)


@pytest.mark.parametrize(("rows", "ctc"), [(1, False), (18, False), (13, True)])
def test_the_kernel_compiles_for_the_h100(rows, ctc, tmp_path, monkeypatch):
    from speechbrain_asrperf.confusability import gpu

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kinds = "*fp64 i32 *i64 *i64 *fp64 *fp64 i32 *i32 *fp64 *i32 *fp64 *i64 i32 *fp32"
    signature = dict(zip(gpu.solve_pairs.arg_names, kinds.split() + ["constexpr"] * 3, strict=True))
    constants = {"ROWS": rows, "CTC": ctc, "BLOCK": gpu.BLOCK}
    source = triton.compiler.ASTSource(gpu.solve_pairs, signature, constants)

    code = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm

    assert code["cubin"] and "sm_90" in code["ptx"]


@needs_a_card
def test_the_kernel_on_a_card():
    check_kernel("cuda")


@needs_a_card
@pytest.mark.parametrize("devices", [(), ("cuda",)], ids=["torch", "triton"])
def test_the_metrics_on_a_card(devices, monkeypatch):
    monkeypatch.setattr(solver, "TRITON_DEVICES", devices)
    task = {"lm": INPUTS / "lm/clean.arpa", "text": INPUTS / "text/clean.txt"}
    assert confusions(**task, device="cuda").sawer == pytest.approx(confusions(**task).sawer, 1e-4)
