"""Judging the shipped calibrations on special cases, through the functions that users call.

The truth and the estimates share no utterance and no stretch of noise.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import corpus, recognisers
from speechbrain_asrperf import calibrate, estimate, measure
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.estimation.scoring import Score
from speechbrain_asrperf.tables import write_table

SIDE = "test"
NUMBERS = ("truth", "accuracy", "low", "high")
FIELD_METHODS = {recognisers.DEFAULT: ("joint", "apparent", "posterior"), "whisper": ("apparent",)}


def judge(table: str, model: str, cases: dict[str, dict], said: list, own: list) -> None:
    """Judge `cases` that are each some options, with a noise."""
    complete(table, model, cases, lambda options: _rows(model, options, said, own))


def judge_rows(table: str, model: str, points: list[Row], predictions: Callable) -> None:
    """Judge the `predictions`, by method, for points of the grid."""
    cases = {f"{x.task} {x.condition}": x for x in points}
    complete(table, model, cases, lambda point: rows_for(point.accuracy, predictions(point)))


def rows_for(truth: float, predictions: dict) -> list[dict]:
    return [
        {"truth": round(max(truth, 0), 2), "method": method} | _cells(x)
        for method, x in predictions.items()
    ]


def measured_rows(real: Score, predictions: dict) -> list[dict]:
    """As `rows_for`, with the truth's standard error."""
    error = {"standard_error": round(real.standard_error, 1)}
    return [row | error for row in rows_for(real.accuracy, predictions)]


def complete(table: str, model: str, cases: dict, rows_of: Callable, printer=None) -> None:
    """Add the `cases` that a table lacks, and print the errors."""
    path = recognisers.results(model) / f"{table}.csv"
    rows = corpus.saved_rows(path)
    for name, case in cases.items():
        if name not in {row["case"] for row in rows}:
            rows += [{"case": name} | row for row in rows_of(case)]
            write_table(path, list(rows[0]), rows)
    (printer or show)(rows)


def _cells(estimated) -> dict:
    return {key: round(getattr(estimated, key), 1) for key in NUMBERS[1:]}


def _rows(model: str, options: dict, said: list, own: list) -> list[dict]:
    noise, shared = options["noise"], options | {"model": recognisers.MODELS[model]}
    (real,) = measure(speech=said, **shared | {"noise": corpus.noise(noise, "truth")}).conditions
    truth = {"truth": round(real.accuracy, 1), "standard_error": round(real.standard_error, 1)}
    shared["noise"] = corpus.noise(noise, "probe")
    shared["text"] = options.get("lm") and [text for _, text in said]
    ways = {"article": {"speech": own, "calibration": article(model), "method": "cepstral"}} | {
        f"{method}, {label}": {"method": method, "speech": speech}
        for method in ("cepstral", "rehearsal")
        for label, speech in (("own speech", own), ("built-in probe", None))
    }
    ways |= {method: {"method": method, "speech": own} for method in FIELD_METHODS.get(model, ())}
    return [
        {"noise": noise, **truth, "method": method} | _cells(x)
        for method, way in ways.items()
        for x in estimate(**way, **shared).conditions
    ]


@cache
def article(model: str) -> Path:
    """Return a calibration of the published form, on the rows that the shipped one has."""
    out = corpus.WORK / f"article-{model}.json"
    form = "article" if model == recognisers.DEFAULT else "two-cds"  # An open vocabulary has no α.
    calibrate(recognisers.results(model) / "rows-fit.csv", out=out, form=form)
    return out


def errors(estimated: np.ndarray, truth: np.ndarray, scatter: np.ndarray) -> dict[str, float]:
    """Return the RMSE, as it is and less the variance of the truth's standard errors `scatter`."""
    error = estimated - truth
    variance = scatter**2 * (truth > 0)  # Below zero the truth is cut off, and so is its variance.
    return {
        "rmse": round(np.mean(error**2) ** 0.5, 1),
        "net_rmse": round(max(np.mean(error**2 - variance), 0) ** 0.5, 1),
        "bias": round(np.mean(error), 1),
    }


def show(rows: list[dict]) -> None:
    """Print each method's errors."""
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method]
        cells = [[x.get(k, 0) for k in (*NUMBERS, "standard_error")] for x in own]
        truth, accuracy, low, high, scatter = np.array(cells, float).clip(min=0).T
        found = "RMSE {rmse} (net {net_rmse}), bias {bias:+}".format_map(
            errors(accuracy, truth, scatter)
        )
        print(f"{method}: {found}, interval holds {np.mean((low <= truth) & (truth <= high)):.0%}")
