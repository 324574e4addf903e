"""Time ``asrperf estimate`` on 12 conditions, beside dictating an hour of speech in each.

One utterance is decoded in each condition, and its time is scaled to the hour.
"""

from itertools import product

import pocketsphinx

from benchmarks import corpus, grid, recognisers
from benchmarks.speed import timing
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.estimation.conditions import Condition

NOISES, SNRS, DENOISERS = ("cafe", "street"), (20, 10, 0), ("none", "wiener")


def decoding_seconds() -> float:
    decoder, total = pocketsphinx.Decoder(loglevel="FATAL"), 0.0
    recordings = corpus.speech("test", "librispeech_test_clean")[::9]
    for recording, (noise, snr, denoiser) in zip(
        recordings, product(NOISES, SNRS, DENOISERS), strict=False
    ):
        point = grid.Point("test", "", Condition(noise, snr, None, denoiser))
        (pair,) = point.trial([recording]).pairs()
        total += timing.decoding_seconds(decoder, pair.heard) * 3600 * SAMPLE_RATE / len(pair.heard)
    return total


def command_seconds(method: str, **options) -> float:
    noises = [corpus.data().folder / "noise" / f"{name}.flac" for name in NOISES]
    options |= {"noise": noises, "snr": SNRS, "denoiser": DENOISERS}
    return timing.command("estimate", method=method, **options)[0]


def main() -> None:
    seconds = {"decoding": decoding_seconds()}
    command_seconds("rehearsal")  # The first run compiles the kernels.
    seconds |= {method: command_seconds(method) for method in ("rehearsal", "cepstral")}
    seconds["whisper"] = command_seconds("rehearsal", model=recognisers.MODELS["whisper"])
    rows = [
        {"way": way, "seconds": round(x, 1), "times_sooner": round(seconds["decoding"] / x)}
        for way, x in seconds.items()
    ]
    timing.save("sweep", rows)


if __name__ == "__main__":
    main()
