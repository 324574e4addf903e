"""Calibrate the estimator for a recogniser, and check it on speakers and noises that it never saw.

    python train.py ../../hparams/calibration.yaml --data_folder DATA --model MODEL

The output folder gets ``calibration.json``, which ``asrperf estimate --calibration`` takes. A run
that is started again resumes.
"""

import math
import random
from pathlib import Path

from corpus import SPLIT, Corpus, spread, transcribed
from experiment import report, start

import speechbrain_asrperf as asrperf


def conditions(hparams, corpus, side):
    """Sample the grid. Going round its lists, each of another length, covers them all evenly."""
    noises = random.Random(hparams["seed"]).sample(
        SPLIT["noises"][side], len(SPLIT["noises"][side])
    )
    for number in range(hparams["conditions"][side]):
        noise, snr, denoiser = (
            x[number % len(x)] for x in (noises, hparams["snrs"], hparams["denoisers"])
        )
        yield {"noise": {noise: corpus.noise(noise)}, "snr": [snr], "denoiser": denoiser}


def main():
    hparams, _ = start()
    corpus, out = Corpus(hparams["data_folder"]), Path(hparams["output_folder"])
    task = {name: hparams[name] for name in ("model", "lm", "words", "seed")}

    fitting = corpus.speech("fit", hparams["speech_set"])
    speakers = spread(sorted({one.labels["speaker"] for one in fitting}), hparams["fit_speakers"])
    fitting = [one for one in fitting if one.labels["speaker"] in speakers]
    speech = transcribed(spread(fitting, hparams["utterances"]))
    for condition in conditions(hparams, corpus, "fit"):
        asrperf.measure(speech=speech, out=out / "rows.csv", **task, **condition)
    fitted = asrperf.calibrate(out / "rows.csv", out / "calibration.json")
    report(hparams, "fits", [vars(fit) for fit in fitted.fits])

    # The estimate and the truth get different utterances, as they would in use.
    testing = corpus.speech("test", hparams["speech_set"])
    probe, speech = (transcribed(spread(testing[n::2], hparams["utterances"])) for n in (0, 1))
    task_text = {"text": [text for _, text in probe]} if hparams["lm"] or hparams["words"] else {}
    methods, rows = sorted({fit.method for fit in fitted.fits}), []
    for condition in conditions(hparams, corpus, "test"):
        (real,) = asrperf.measure(speech=speech, **task, **condition).conditions
        row = {
            "noise": real.noise,
            "snr": real.snr,
            "denoiser": real.denoiser,
            "real": real.accuracy,
        }
        for method in methods:
            options = task | task_text | condition | {"speech": probe, "method": method}
            (row[method],) = (
                c.accuracy
                for c in asrperf.estimate(calibration=fitted.calibration, **options).conditions
            )
        rows.append(row)
    report(hparams, "check", rows)

    mean = sum(row["real"] for row in rows) / len(rows)
    errors = {"the mean of the truth": [mean - row["real"] for row in rows]}
    errors |= {method: [row[method] - row["real"] for row in rows] for method in methods}
    report(
        hparams,
        "errors",
        [{"method": name, "RMSE": math.hypot(*e) / len(e) ** 0.5} for name, e in errors.items()],
    )


if __name__ == "__main__":
    main()
