"""Time exact ξ of all pairs of 30,000 words on a GPU, by the Triton kernel and by torch.

The torch reference solves a sample of the spoken words.
"""

from unittest.mock import patch

import torch

from benchmarks.speed import inputs, timing
from speechbrain_asrperf import load_phone_model
from speechbrain_asrperf.confusability import solver

SPOKEN = {"triton": 30_000, "torch": 300}


def main() -> None:
    model, sounds = load_phone_model().to("cuda"), list(inputs.sounds(30_000).values())

    def solve(way: str) -> None:
        with patch.object(solver, "TRITON_DEVICES", ("cuda",) * (way == "triton")):
            solver.log_confusability(model, sounds[: SPOKEN[way]], sounds)
        torch.cuda.synchronize()

    seconds = timing.medians({way: lambda way=way: solve(way) for way in SPOKEN})
    rows = [
        {"card": torch.cuda.get_device_name(), "way": way}
        | {"billion_pairs_a_second": round(SPOKEN[way] * len(sounds) / x / 1e9, 3)}
        for way, x in seconds.items()
    ]
    timing.save("gpu", rows)


if __name__ == "__main__":
    main()
