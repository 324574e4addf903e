"""Time cepstral distances over a sweep, beside a plain loop of torchaudio MFCC pairs.

Ours also align each pair, detect speech and remove the gain. The loop does none of that.
"""

from itertools import product

import torch
import torchaudio

from benchmarks import corpus, grid
from benchmarks.speed import timing
from speechbrain_asrperf import CepstralDistance
from speechbrain_asrperf.estimation.conditions import Condition

NOISES, SNRS = ("cafe", "street", "running_tap"), (20, 10, 5, 0)


@torch.no_grad()
def main() -> None:
    recordings = corpus.speech("test", "librispeech_test_clean")[::8]
    points = (grid.Point("test", "", Condition(*labels)) for labels in product(NOISES, SNRS))
    by_utterance = zip(*(point.trial(recordings).pairs() for point in points), strict=True)
    sweeps = [(torch.stack([x.heard for x in pairs]), pairs[0].clean) for pairs in by_utterance]
    ours = CepstralDistance()
    mfcc = torchaudio.transforms.MFCC(n_mfcc=13, melkwargs={"hop_length": 160, "n_mels": 25})
    seconds = timing.medians(
        {
            "torchaudio loop": lambda: [
                (mfcc(one) - mfcc(clean)).square().mean()
                for heard, clean in sweeps
                for one in heard
            ],
            "CepstralDistance": lambda: [ours(heard, clean[None]) for heard, clean in sweeps],
        },
        15,
    )
    rows = [
        {"job": name, "seconds": round(x, 3), "ratio": round(seconds["torchaudio loop"] / x, 2)}
        for name, x in seconds.items()
    ]
    timing.save("distance", rows)


if __name__ == "__main__":
    main()
