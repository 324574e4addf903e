"""The error of ``--snr-from`` on the test side's speakers and noises, with the baseline beside it.

The baseline compares the loudest third of the frames with the quietest fifth.
"""

from itertools import product

import numpy as np
import torch

from benchmarks import corpus
from speechbrain_asrperf import InputError
from speechbrain_asrperf.audio.detection import frame_power, speech_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.mixing import add_noise, draw_noise
from speechbrain_asrperf.audio.site import measure_snr, noise_in
from speechbrain_asrperf.tables import write_table

SIDE = "test"
TALKS = {"librispeech_test_clean": (3, 0.3), "an4": (6, 1.5)}  # Utterances, and seconds between.


def by_percentiles(recording: torch.Tensor) -> float:
    power = frame_power(recording).sort().values
    noise = power[: len(power) // 5].mean()
    return 10 * float((power[-len(power) // 3 :].mean() / noise - 1).log10())


def by_us(recording: torch.Tensor, noise: torch.Tensor) -> float:
    try:
        return measure_snr(recording, noise)
    except InputError:
        return np.nan


def main() -> None:
    generator, errors = np.random.default_rng(0), []
    for name, snr, talk in product(corpus.SPLIT["noises"][SIDE], (0, 5, 10, 20), TALKS):
        (count, gap), recordings = TALKS[talk], corpus.speech(SIDE, talk)
        speaker = recordings[generator.integers(len(recordings))].labels
        waves = [read_audio(one.clean) for one in recordings if one.labels == speaker][:count]
        clean = torch.cat([torch.nn.functional.pad(w, (0, int(gap * SAMPLE_RATE))) for w in waves])
        stretch = draw_noise(corpus.noise(name, "truth"), len(clean), generator)
        heard = add_noise(clean, stretch, speech_power(clean), snr)
        noises = corpus.noise(name, "probe"), noise_in(heard)
        errors.append(np.array([*(by_us(heard, x) for x in noises), by_percentiles(heard)]) - snr)
    rows = [
        {
            "method": method,
            "recordings": len(x),
            "refused": int(np.isnan(x).sum()),
            "rmse_db": round(np.nanmean(x**2) ** 0.5, 1),
            "median_db": round(np.nanmedian(abs(x)), 1),
            "bias_db": round(np.nanmean(x), 1),
        }
        for method, x in zip(("with noise", "alone", "baseline"), np.transpose(errors), strict=True)
    ]
    write_table(corpus.RESULTS / "site-snr.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
