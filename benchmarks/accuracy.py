"""Judge the shipped calibration, and the baselines, on the test side's rows.

Writes ``results/accuracy.csv``, ``intervals.csv``, ``folds.csv``, ``denoisers.csv`` and a plot.
"""

from collections import defaultdict
from itertools import product

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import corpus, grid, tasks
from speechbrain_asrperf.acoustics.sphinx.adapter import DEFAULT_NAME
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.fitting import FORMS, Form, estimates, fit_form
from speechbrain_asrperf.estimation.rows import Row, read_rows
from speechbrain_asrperf.tables import write_table

FIT, TEST = (read_rows(corpus.RESULTS / f"rows-{side}.csv") for side in corpus.SIDES)
SHIPPED = Calibration.shipped_for(DEFAULT_NAME)
BASELINES = {
    "PESQ": Form(("pesq",)),
    "PESQ and SNR": Form(("pesq", "output_snr")),
    "STOI": Form(("stoi",)),
    "two CDs": FORMS["two-cds"],
    "article": FORMS["article"],
}
OURS = {
    "cepstral, own speech": ("cepstral", False),
    "cepstral, built-in probe": ("cepstral", True),
    "rehearsal, own speech": ("rehearsal", False),
    "rehearsal, built-in probe": ("rehearsal", True),
}
GROUPS = ("article", "hard", "commands", "other", "all", "fsdd")


def in_group(row: Row, group: str) -> bool:
    return tasks.group_of(row.task) == group or (group == "all" and row.task != "fsdd-10")


def shipped(method: str, row: Row):
    kind, built_in = OURS[method]
    return SHIPPED.choices(row.connected, built_in, kind)[0], built_in


def refitted(method: str, fit: list[Row], test: list[Row]) -> np.ndarray:
    """Fit a method, apart for lists and sentences, and estimate `test`. NaN where it cannot."""
    result = np.full(len(test), np.nan)
    for connected in (False, True):
        form, built_in = BASELINES.get(method), False
        if form is None:
            estimator, built_in = shipped(method, next(r for r in FIT if r.connected == connected))
            form = FORMS[estimator.notes["form"]]
        needed = set(form.estimator().inputs)
        usable = [r for r in fit + test if r.connected == connected and needed <= r.features.keys()]
        if at := [n for n, row in enumerate(test) if row in usable]:
            estimator = fit_form(form, [row for row in usable if row in fit], built_in)
            result[at] = estimates(estimator, [test[n] for n in at], built_in)
    return result


def errors(estimated: np.ndarray, rows: list[Row], chosen: list[bool]) -> dict[str, float]:
    """Return the RMSE, as it is and less the truth's own sampling variance."""
    chosen = np.array(chosen) & ~np.isnan(estimated)
    if not chosen.any():
        return {"points": 0}
    truth, noise = np.array([(row.accuracy, row.standard_error) for row in rows])[chosen].T
    square = np.mean((estimated[chosen] - truth) ** 2)
    return {
        "points": int(chosen.sum()),
        "rmse": round(square**0.5, 1),
        "net_rmse": round(max(square - np.mean(noise**2), 0) ** 0.5, 1),
        "bias": round(np.mean(estimated[chosen] - truth), 1),
    }


def intervals(method: str) -> dict:
    rows = [row for row in TEST if in_group(row, "all")]
    results = [
        predict(e, row.inputs(built_in)) for row in rows for e, built_in in [shipped(method, row)]
    ]
    inside = [
        (p, max(row.accuracy, 0)) for p, row in zip(results, rows, strict=True) if not p.outside
    ]
    return {
        "method": method,
        "in_range": len(inside),
        "out_of_range": len(rows) - len(inside),
        "held_percent": round(100 * np.mean([p.low <= real <= p.high for p, real in inside]), 1),
        "mean_width": round(np.mean([p.high - p.low for p, _ in inside]), 1),
    }


def folds(method: str) -> dict:
    """Run the article's open test: each fold holds out one front end and every other task."""
    estimated, rows = [], []
    for front_end, half in product(grid.FRONT_ENDS, (tasks.ARTICLE[::2], tasks.ARTICLE[1::2])):
        test = [r for r in TEST if r.condition.denoiser == front_end and r.task in half]
        fit = [r for r in FIT if r.condition.denoiser != front_end and r.task not in half]
        estimated, rows = [*estimated, *refitted(method, fit, test)], rows + test
    return {"method": method, **errors(np.array(estimated), rows, [True] * len(rows))}


def regrets(estimated: dict[str, np.ndarray]) -> list[dict]:
    """Return the accuracy lost by each way of choosing a front end, where all were decoded."""
    scenes = defaultdict(dict)
    for at, row in enumerate(TEST):
        c = row.condition
        scenes[row.task, c.noise, c.snr, c.room][c.denoiser] = at
    at = np.array(
        [[s[f] for f in grid.FRONT_ENDS] for s in scenes.values() if len(s) == len(grid.FRONT_ENDS)]
    )
    real = np.array([row.accuracy for row in TEST])[at]
    choices = {f"always {name}": n for n, name in enumerate(grid.FRONT_ENDS)}
    choices |= {name: np.nanargmax(values[at], 1) for name, values in estimated.items()}
    lost = {name: real.max(1) - real[range(len(at)), choice] for name, choice in choices.items()}
    return [
        {"choice": name, "scenes": len(at), "regret": round(x.mean(), 1)}
        for name, x in lost.items()
    ]


def plot(estimated: dict[str, np.ndarray]) -> None:
    shown = (
        "article",
        "cepstral, built-in probe",
        "rehearsal, built-in probe",
        "rehearsal, own speech",
    )
    figure, axes = plt.subplots(1, len(shown), figsize=(13, 3.6), sharey=True, layout="constrained")
    real = np.array([row.accuracy for row in TEST])
    for axis, method in zip(axes, shown, strict=True):
        axis.plot([0, 100], [0, 100], color="0.7", linewidth=1)
        for group, marker in zip(GROUPS[:4], "os^D", strict=True):
            chosen = [in_group(row, group) for row in TEST]
            axis.scatter(real[chosen], estimated[method][chosen], 14, marker=marker, label=group)
        axis.set(title=method, xlabel="real accuracy (%)", aspect="equal")
    axes[0].set_ylabel("estimate (%)")
    axes[-1].legend(title="tasks", loc="lower right", fontsize=8)
    figure.savefig(corpus.HERE.parent / "docs" / "accuracy.png", dpi=90)


def main() -> None:
    estimated = {method: refitted(method, FIT, TEST) for method in BASELINES}
    for method in OURS:
        pairs = ((shipped(method, row), row) for row in TEST)
        estimated[method] = np.array(
            [estimates(e, [row], built_in)[0] for (e, built_in), row in pairs]
        )
    tables = {
        "accuracy": [
            {
                "method": method,
                "tasks": group,
                **errors(x, TEST, [in_group(r, group) for r in TEST]),
            }
            for method, x in estimated.items()
            for group in GROUPS
        ],
        "intervals": [intervals(method) for method in OURS],
        "folds": [folds(method) for method in ("article", *OURS)],
        "denoisers": regrets(estimated),
    }
    for name, rows in tables.items():
        write_table(corpus.RESULTS / f"{name}.csv", list(rows[0]), rows)
        print(name, *(" ".join(map(str, row.values())) for row in rows), sep="\n")
    plot(estimated)


if __name__ == "__main__":
    main()
