"""Two processes under torchrun give the result of one, or fail together."""

import json
import subprocess
import sys

import pytest

from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import write_lines, write_speech

SCRIPT = """
import json, os, sys
import speechbrain_asrperf as asrperf
from speechbrain_asrperf.confusability import metrics

metrics.CELLS_AT_ONCE = 1
speech, words, rows, fault = sys.argv[1:]
rank, calls = os.environ.get("RANK"), []

def denoiser(wave):
    calls.append(1)
    if rank == "1" and fault == "killed":
        os._exit(9)
    return wave / (rank != "1" or fault != "raises" or 1 / 0)

options = dict(speech=speech, words=words, snr=[20, 10, 0], denoiser=denoiser)
with asrperf.sharding():
    results = [
        asrperf.measure(out=rows, **options),
        asrperf.estimate(target=50, **options),
        asrperf.confusions(words=words),
    ]
if rank in (None, "0"):
    print(json.dumps([results, len(calls)], default=vars))
"""
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.fixture
def job(tmp_path, spoken_words, sentences):
    words = {word for _, text in spoken_words + sentences for word in text.split()}
    assert len(words) > 64  # More than one block.
    speech = write_speech(tmp_path / "speech", spoken_words[:6])
    script = write_lines(tmp_path / "job.py", [SCRIPT])
    return script, speech, write_lines(tmp_path / "words.txt", sorted(words))


def rounded(text):
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-3))


def test_two_processes_give_the_result_of_one(job, tmp_path):
    one, two = (
        subprocess.run([*start, *job, tmp_path / name, "none"], capture_output=True, check=True)
        for start, name in (([sys.executable], "one.csv"), (TORCHRUN, "two.csv"))
    )

    (expected, all_calls), (results, own_calls) = rounded(one.stdout), json.loads(two.stdout)
    assert results == expected and own_calls < all_calls
    rows = [[(x.key, x.accuracy) for x in read_rows(tmp_path / n)] for n in ("one.csv", "two.csv")]
    assert rows[0] == rows[1] and len(rows[0]) == 3


@pytest.mark.parametrize("fault", ["raises", "killed"])
def test_a_failed_rank_leaves_no_output(fault, job, tmp_path):
    done = subprocess.run([*TORCHRUN, *job, tmp_path / "rows.csv", fault], capture_output=True)

    assert done.returncode and not done.stdout and not (tmp_path / "rows.csv").exists()
    assert fault == "killed" or b"rank 1 failed: ZeroDivisionError" in done.stderr


def test_the_command_prints_one_document(job, run):
    arguments = "confusions", "--words", job[2]
    command = [*TORCHRUN, "-m", "speechbrain_asrperf", *arguments, "--json"]
    assert run(*arguments) == rounded(
        subprocess.run(command, capture_output=True, check=True).stdout
    )
