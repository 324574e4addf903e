"""Time the solver, whole jobs and the training hooks on a GPU, beside the same machine's cores."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import torch

import speechbrain_asrperf as asrperf
from benchmarks.speed import inputs, timing
from benchmarks.speed.interfaces import hooks
from benchmarks.speed.solver import peer, strings_of
from speechbrain_asrperf.confusability import solver

WORDS, SAMPLE = 30_000, 300
DEVICES = ("cpu", "cuda")


def finished(job: Callable) -> Callable:
    return lambda: (job(), torch.cuda.synchronize())


def solvers() -> list[dict]:
    """The torch reference solves a sample of the spoken words."""
    model, sounds = asrperf.load_phone_model(), list(inputs.sounds(WORDS).values())
    card, strings = model.to("cuda"), strings_of(model, sounds)

    def on_the_card(count: int, *triton: str) -> None:
        with patch.object(solver, "TRITON_DEVICES", triton):
            asrperf.log_confusability(card, sounds[:count], sounds)

    seconds = timing.medians(
        {
            "RapidFuzz cdist, unit cost": lambda: peer(strings, strings),
            "CPU kernel": lambda: asrperf.log_confusability(model, sounds, sounds),
            "Triton": finished(partial(on_the_card, WORDS, "cuda")),
            "torch": finished(partial(on_the_card, SAMPLE)),
        }
    )
    seconds["torch"] *= WORDS / SAMPLE
    unit, machine = next(iter(seconds.values())), {"cores": torch.get_num_threads()}
    return [
        {"card": torch.cuda.get_device_name(), **machine, "way": way, "seconds": round(x, 3)}
        | {"ratio_to_unit_cost": round(unit / x, 2)}
        for way, x in seconds.items()
    ]


def jobs() -> list[tuple[str, str, dict]]:
    words, (lm, text) = inputs.word_list, inputs.five_gram(20_000, 2_000_000)
    language, noise = "20,000-word 5-gram", {"noise": "babble", "snr": [20, 10, 0]}
    return [
        *(("confusions", f"{n:,} entries", {"words": words(n)}) for n in (50, 5000, 100_000)),
        ("confusions", language, {"lm": lm, "text": text}),
        ("estimate", "50 entries", {"words": words(50), **noise}),
        ("estimate", "cepstral", {"method": "cepstral", **noise}),
        ("rank_lms", language, {"lms": [lm], "text": text}),
    ]


def whole_jobs() -> list[dict]:
    rows = []
    for name, size, options in jobs():
        calls, commands = (
            {device: partial(*way, **options, device=device) for device in DEVICES}
            for way in ([getattr(asrperf, name)], [timing.command, name])
        )
        timing.medians(calls, 1)  # Import, compile and cache.
        for job, ways in ((name, calls), (f"asrperf {name.replace('_', '-')}", commands)):
            rows.append({"job": job, "input": size} | timing.medians(ways, 1))
    small = partial(timing.command, "confusions", words=inputs.word_list(50), device="cuda")
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, TRITON_CACHE_DIR=empty):
        rows.append({"job": "asrperf confusions", "input": "first use", "cuda": small()[0]})
    return rows


def training() -> list[dict]:
    stages = {device: hooks(160, device) for device in DEVICES}
    return [
        {"job": name, "input": "160 utterances"}
        | timing.medians({device: finished(stages[device][name]) for device in DEVICES}, 3)
        for name in stages["cpu"]
    ]


def main() -> None:
    timing.save("gpu-solver", solvers())
    rows = whole_jobs() + training()
    timing.save("gpu", [x | {k: round(x[k], 2) for k in DEVICES if k in x} for x in rows])


if __name__ == "__main__":
    main()
