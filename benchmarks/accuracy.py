"""Judge each recogniser's calibration, and the baselines, on the test side's rows.

Writes ``results/accuracy.csv``, ``intervals.csv``, ``folds.csv``, ``denoisers.csv``,
``deployed.csv``, ``twenty-points.csv`` and the plot in ``docs/``.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import cases, corpus, deployed, grid, recognisers, tasks
from speechbrain_asrperf.distortion.cepstral import DISTANCES
from speechbrain_asrperf.estimation.blindness import NO_BLINDNESS, Blindness, blindness
from speechbrain_asrperf.estimation.calibration import Calibration, predict
from speechbrain_asrperf.estimation.choosing import spread_out
from speechbrain_asrperf.estimation.fitting import (
    FORMS,
    Form,
    estimates,
    fit_estimators,
    fit_form,
    truths,
)
from speechbrain_asrperf.estimation.rows import Row, read_rows
from speechbrain_asrperf.tables import write_table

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
    "joint, no reference": ("joint", False),
    "posterior, no reference": ("posterior", False),
    "apparent, no reference": ("apparent", False),
}
SHORT = ("short", "short, fresh")
DEPLOYED = "deployed"
APART = ("fsdd", "unknown", DEPLOYED, *SHORT)
GROUPS = ("article", "hard", "commands", "other", "all", *APART)
BRIEF = ("all", DEPLOYED, *SHORT)
ONE_TASK = (("whisper", "dictation-open"), ("an4", "an4-lm"), ("an4", "an4-open"))


def in_group(row: Row, group: str) -> bool:
    own = DEPLOYED if deployed.among(row.condition.denoiser) else tasks.group_of(row.task)
    return own == group or (group == "all" and own not in APART)


@dataclass(frozen=True)
class Bench:
    """One recogniser's rows, and its calibration: the shipped one, if there is one."""

    model: str
    fit: list[Row]
    test: list[Row]

    @cached_property
    def calibration(self) -> Calibration:
        shipped = Calibration.shipped_for(self.fit[0].recogniser)
        return shipped or Calibration("", fit_estimators(self.fit))

    def estimator(self, method: str, row: Row):
        name, built_in = OURS[method]
        return next(iter(self.calibration.choices(row.kind, built_in, name)), None)

    def blindness(self, method: str, row: Row, decoded: bool = False) -> Blindness:
        (name, built_in), closed = OURS[method], self.model == recognisers.DEFAULT
        return NO_BLINDNESS if built_in else blindness(name, row.kind, closed, decoded)

    def prediction(self, method: str, row: Row):
        estimator, inputs = self.estimator(method, row), row.inputs(OURS[method][1])
        return estimator and predict(estimator, inputs, 0.0, self.blindness(method, row))

    def predictions(self, method: str) -> list:
        return [self.prediction(method, row) for row in self.test]

    def refitted(self, method: str, fit: list[Row], test: list[Row]) -> np.ndarray:
        """Fit a method to each kind of task apart, and estimate `test`. NaN where it cannot."""
        result = np.full(len(test), np.nan)

        def kind_of(row: Row) -> tuple:
            estimator = self.estimator(method, row) if method in OURS else None
            return row.connected, row.kind.open_vocabulary, estimator

        for kind, example in {kind_of(row): row for row in test}.items():
            form, built_in = BASELINES.get(method), False
            if form is None:
                form = FORMS[self.estimator(method, example).notes["form"]]
                built_in = OURS[method][1]
            elif example.kind.open_vocabulary:  # There is one task, so the article's form has no α.
                form = replace(form, complexity=None)
            needed = set(form.estimator().inputs)
            usable = [r for r in fit + test if kind_of(r) == kind and needed <= r.features.keys()]
            if at := [n for n, row in enumerate(test) if row in usable]:
                estimator = fit_form(form, [row for row in usable if row in fit], built_in)
                result[at] = estimates(estimator, [test[n] for n in at], built_in)
        return result

    @cached_property
    def estimated(self) -> dict[str, np.ndarray]:
        baselines = {method: self.refitted(method, self.fit, self.test) for method in BASELINES}
        ours = {
            m: np.array([p.accuracy if p else np.nan for p in self.predictions(m)]) for m in OURS
        }
        return baselines | {method: x for method, x in ours.items() if not np.isnan(x).all()}


@cache
def bench(model: str) -> Bench:
    folder = recognisers.results(model)
    return Bench(model, *(read_rows(folder / f"rows-{side}.csv") for side in corpus.SIDES))


def errors(estimated: np.ndarray, rows: list[Row], group: str = "all") -> dict[str, float]:
    """Return the RMSE, as it is and less the truth's own sampling variance."""
    chosen = np.array([in_group(row, group) for row in rows]) & ~np.isnan(estimated)
    if not chosen.any():
        return {"points": 0}
    scatter = np.array([row.standard_error for row in rows])
    found = cases.errors(estimated[chosen], truths(rows)[chosen], scatter[chosen])
    return {"points": int(chosen.sum())} | found


def intervals(one: Bench, method: str, group: str) -> dict:
    triples = zip(one.predictions(method), truths(one.test), one.test, strict=True)
    results = [(p, real) for p, real, row in triples if p and in_group(row, group)]
    inside = [(p, real) for p, real in results if not p.outside]
    return {
        "recogniser": one.model,
        "method": method,
        "tasks": group,
        "in_range": len(inside),
        "out_of_range": len(results) - len(inside),
        "held_percent": round(100 * np.mean([p.low <= real <= p.high for p, real in inside]), 1),
        "mean_width": round(np.mean([p.high - p.low for p, _ in inside]), 1),
    }


def folds(one: Bench, method: str) -> dict:
    """Run the article's open test: each fold holds out one front end and every other task."""
    estimated, rows = [], []
    halves = tasks.ARTICLE[::2], tasks.ARTICLE[1::2]
    for front_end, half in product((f for f in grid.FRONT_ENDS if f != "subtraction"), halves):
        test = [r for r in one.test if r.condition.denoiser == front_end and r.task in half]
        fit = [r for r in one.fit if r.condition.denoiser != front_end and r.task not in half]
        estimated, rows = [*estimated, *one.refitted(method, fit, test)], rows + test
    return {"method": method, **errors(np.array(estimated), rows)}


def regrets(one: Bench, among: list[str]) -> list[dict]:
    """Return the accuracy lost by each way of choosing a front end, where all were decoded."""
    scenes = defaultdict(dict)
    for at, row in enumerate(one.test):
        c = row.condition
        scenes[row.task, c.noise, c.snr, c.room][c.denoiser] = at
    at = np.array([[s[f] for f in among] for s in scenes.values() if s.keys() >= set(among)])
    if not len(at):
        return []
    real = truths(one.test)[at]
    choices = {f"always {name}": n for n, name in enumerate(among)}
    choices |= {name: np.nanargmax(values[at], 1) for name, values in one.estimated.items()}
    lost = {name: real.max(1) - real[range(len(at)), choice] for name, choice in choices.items()}
    return [
        {"recogniser": one.model, "choice": name, "scenes": len(at), "regret": round(x.mean(), 1)}
        for name, x in lost.items()
    ]


def twenty_points(model: str, task: str) -> list[dict]:
    """Calibrate on what ``--hypotheses`` would save of 20 chosen conditions.

    That is their distances alone, unless ``--model`` names the recogniser too.
    """
    fit, test = (
        [r for r in rows if r.task == task] for rows in (bench(model).fit, bench(model).test)
    )
    distances = [{name: row.features[name] for name in DISTANCES} for row in fit]
    chosen = spread_out([list(one.values()) for one in distances], 20)
    rows = [replace(fit[at], features=distances[at]) for at in chosen]
    with_model = Calibration("", fit_estimators([fit[at] for at in chosen]))
    return [
        {"recogniser": model, "task": task, "form": estimator.notes["form"]}
        | errors(estimates(estimator, test, False), test)
        for estimator in (
            *fit_estimators(rows),
            *fit_estimators(rows, "two-cds"),
            with_model.choices(test[0].kind, False, "rehearsal")[0],
        )
    ]


def plot(one: Bench) -> None:
    shown = "article", "cepstral, built-in probe", "rehearsal, built-in probe"
    figure, axes = plt.subplots(1, 4, figsize=(13, 3.8), sharey=True, layout="constrained")
    for axis, method in zip(axes, (*shown, "rehearsal, own speech"), strict=True):
        axis.plot([0, 100], [0, 100], color="0.7", linewidth=1)
        for group, marker in zip(GROUPS[:4], "os^D", strict=True):
            chosen = [in_group(row, group) for row in one.test]
            real, estimated = truths(one.test)[chosen], one.estimated[method][chosen]
            axis.scatter(real, estimated, 12, marker=marker, label=group, alpha=0.8)
        axis.set(title=method, xlabel="real accuracy (%)", aspect="equal")
    axes[0].set_ylabel("estimate (%)")
    axes[-1].legend(title="tasks", loc="lower right", fontsize=8)
    figure.savefig(corpus.HERE.parent / "docs" / "accuracy.png", dpi=90, bbox_inches="tight")


def main() -> None:
    measured = [
        m for m in recognisers.MODELS if (recognisers.results(m) / "rows-test.csv").exists()
    ]
    benches, default = [*map(bench, measured)], bench(recognisers.DEFAULT)
    tables = {
        "accuracy": [
            {"recogniser": one.model, "method": method, "tasks": group, **figures}
            for one in benches
            for method, estimated in one.estimated.items()
            for group in (GROUPS if one is default else BRIEF)
            if (figures := errors(estimated, one.test, group))["points"]
        ],
        "intervals": [
            intervals(one, method, group)
            for one in benches
            for group in BRIEF
            for method in OURS
            if method in one.estimated and any(in_group(row, group) for row in one.test)
        ],
        "folds": [folds(default, method) for method in default.estimated],
        "denoisers": regrets(default, grid.FRONT_ENDS),
        "deployed": [r for one in benches for r in regrets(one, ["none", *deployed.NAMES["test"]])],
        "twenty-points": [
            r for m, task in ONE_TASK if m in measured for r in twenty_points(m, task)
        ],
    }
    for name, rows in filter(lambda table: table[1], tables.items()):
        write_table(corpus.RESULTS / f"{name}.csv", list(rows[0]), rows)
        print(name, *(" ".join(map(str, row.values())) for row in rows), sep="\n")
    plot(default)


if __name__ == "__main__":
    main()
