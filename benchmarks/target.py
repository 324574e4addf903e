"""How far is the SNR that ``--target`` gives from the real one? A run resumes.

    python -m benchmarks.target

Pocketsphinx reached each test point's accuracy at that point's SNR. So with that accuracy as the
target, the point's SNR is the right answer.
"""

import numpy as np

from benchmarks import accuracy, cases, corpus, recognisers, tasks
from recipes.corpus import spread, transcribed
from speechbrain_asrperf import estimate
from speechbrain_asrperf.api.estimation import TARGET_SNRS
from speechbrain_asrperf.estimation.rows import Row

MODEL, POINTS = recognisers.DEFAULT, 30
FIGURES, NEVER = ("snr", "low", "high"), TARGET_SNRS.stop


def rows(point: Row) -> list[dict]:
    c, (part,) = point.condition, tasks.parts(cases.SIDE, point.task)
    options = {
        "words": part.entries,
        "lm": part.lm,
        "text": [one.text for one in part.recordings],
        "noise": corpus.noise(c.noise, "probe"),
        "snr": c.snr,
        "denoiser": c.denoiser,
        "target": point.accuracy,
    }
    own = transcribed(tasks.users_speech(cases.SIDE, tasks.family_of(point.task)))
    ways = {
        "article": {"speech": own, "calibration": cases.article(MODEL), "method": "cepstral"},
        "rehearsal, own speech": {"speech": own},
        "rehearsal, built-in probe": {},
    }
    return [
        {"target": point.accuracy, "truth": c.snr, "method": method}
        | {name: NEVER if (x := getattr(needed, name)) is None else x for name in FIGURES}
        for method, way in ways.items()
        for needed in estimate(**way, **options).needed
    ]


def show(table: list[dict]) -> None:
    for method in dict.fromkeys(row["method"] for row in table):
        cells = [[x[k] for k in ("truth", *FIGURES)] for x in table if x["method"] == method]
        truth, snr, low, high = np.array(cells, float).T
        print(
            f"{method}: RMSE {np.mean((snr - truth) ** 2) ** 0.5:.1f} dB, "
            f"median {np.median(abs(snr - truth)):.1f}, enough {np.mean(snr >= truth):.0%}, "
            f"interval holds {np.mean((low <= truth) & (truth <= high)):.0%}, "
            f"median width {np.median(high - low):.0f}, top enough {np.mean(high >= truth):.0%}"
        )


def main() -> None:
    points = [
        row
        for row in accuracy.bench(MODEL).test
        if accuracy.in_group(row, "all") and row.task != tasks.GENERAL and 20 < row.accuracy < 90
        if row.condition.noise and not row.condition.room
        if len(tasks.parts(cases.SIDE, row.task)) == 1
    ]
    named = {f"{x.task} {x.condition}": x for x in spread(points, POINTS)}
    cases.complete("target", MODEL, named, rows, show)


if __name__ == "__main__":
    main()
