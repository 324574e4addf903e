"""Time ``asrperf estimate`` on 12 conditions, beside dictating an hour of speech in each.

A sample is decoded on one core. Its time is scaled to the hours, and divided by the cores.
"""

import subprocess
import time
from itertools import product

import joblib
import pocketsphinx

from benchmarks import corpus, grid
from speechbrain_asrperf.audio.io import SAMPLE_RATE, to_pcm
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.tables import write_table

NOISES, SNRS, DENOISERS = ("cafe", "street"), (20, 10, 0), ("none", "wiener")


def decoding_seconds() -> float:
    decoder, total = pocketsphinx.Decoder(loglevel="FATAL"), 0.0
    recordings = corpus.speech("test", "librispeech_test_clean")[::9]
    for recording, (noise, snr, denoiser) in zip(
        recordings, product(NOISES, SNRS, DENOISERS), strict=False
    ):
        point = grid.Point("test", "", Condition(noise, snr, None, denoiser))
        (pair,) = point.trial([recording]).pairs()
        began = time.perf_counter()
        decoder.start_utt()
        decoder.process_raw(to_pcm(pair.heard).tobytes(), full_utt=True)
        decoder.end_utt()
        total += (time.perf_counter() - began) * 3600 * SAMPLE_RATE / len(pair.heard)
    return total / joblib.cpu_count()


def command_seconds(method: str) -> float:
    noises = [f"--noise={corpus.data().folder / 'noise' / name}.flac" for name in NOISES]
    sweep = f"--snr={','.join(map(str, SNRS))}", f"--denoiser={','.join(DENOISERS)}"
    began = time.perf_counter()
    command = ["asrperf", "estimate", "--method", method, *noises, *sweep]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    seconds = {"decoding": decoding_seconds()}
    command_seconds("rehearsal")  # The first run compiles the kernels.
    seconds |= {method: command_seconds(method) for method in ("rehearsal", "cepstral")}
    rows = [
        {"way": way, "seconds": round(x, 1), "times_sooner": round(seconds["decoding"] / x)}
        for way, x in seconds.items()
    ]
    write_table(corpus.RESULTS / "sweep-speed.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
