"""Clocks for calls, for whole commands, and for decoding."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import joblib
import pocketsphinx
import torch

from benchmarks import corpus
from speechbrain_asrperf.audio.io import to_pcm
from speechbrain_asrperf.tables import write_table

# A process starts with its parent's peak memory, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def seconds_of(job: Callable) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def medians(jobs: dict[str, Callable], rounds: int = 5) -> dict[str, float]:
    """Time jobs in turns, so that a busy moment does not fall on one."""
    times = [[seconds_of(job) for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, map(statistics.median, zip(*times, strict=True)), strict=True))


def process(*arguments) -> tuple[float, float]:
    """Run a program. Return its seconds, and the peak gigabytes of its largest process."""
    line = [sys.executable, "-c", _WATCHER, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seconds, gigabytes = map(float, done.stdout.split())
    return round(seconds, 2), round(gigabytes, 2)


def command(name: str, **options) -> tuple[float, float]:
    """As `process`, for the command that takes the keywords of a Python call."""
    line = ["asrperf", name.replace("_", "-"), *options.pop("lms", ()), *options.pop("rows", ())]
    for option, value in options.items():
        values = value if isinstance(value, list | tuple) else [value]
        line += [f"--{option.replace('_', '-')}={one}" for one in values]
    return process(*line)


def decoding_seconds(decoder: pocketsphinx.Decoder, wave: torch.Tensor) -> float:
    """Time one core, and take the decoder to use all of them perfectly."""

    def decode() -> None:
        decoder.start_utt()
        decoder.process_raw(to_pcm(wave).tobytes(), full_utt=True)
        decoder.end_utt()

    return seconds_of(decode) / joblib.cpu_count()


def save(name: str, rows: list[dict]) -> None:
    write_table(corpus.RESULTS / f"speed-{name}.csv", list(rows[0]), rows)
    print(*rows, sep="\n")
