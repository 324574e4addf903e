"""``calibrate``: fitting estimators to measured rows."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

from speechbrain_asrperf.api.measurement import measure
from speechbrain_asrperf.api.results import Result, with_report, with_warnings
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.estimation.calibration import Calibration, method_of
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.fitting import fit_estimators, form_named
from speechbrain_asrperf.estimation.kind import SENTENCES
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.files import PathLike, check_output
from speechbrain_asrperf.options import Options, given

_FEW_ROWS = 12


@dataclass(frozen=True)
class Fit:
    """One estimator: what it is for, and its cross-validated error in points."""

    method: str
    task: str
    speech: str
    form: str
    rows: int
    rmse: float


@dataclass(frozen=True)
class Point:
    """A row's real accuracy, and the estimate of a fit that did not see it."""

    task: str
    accuracy: float
    estimate: float


@dataclass(frozen=True)
class CalibrationResult(Result):
    """The result of `calibrate`. `rmse` and `points` are of the fits that `estimate` would pick."""

    recogniser: str
    calibration: str
    rows: int
    rmse: float
    fits: list[Fit]
    points: list[Point]


@with_report
@with_warnings
def calibrate(
    rows: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    form: str | None = None,
    report: PathLike | None = None,
    **options: Unpack[Options],
) -> CalibrationResult:
    """Fit the rows that `measure` saved in one file or several, and write the calibration to `out`.

    Parameters
    ----------
    form
        One of `FORMS`, such as ``article``. By default, ours with the least cross-validated error.
    report
        An HTML page to write.
    options
        With `choose`, that many conditions are first picked and decoded, as `measure` does with
        these options, and added to the first of `rows`.
    """
    paths = [rows] if isinstance(rows, str | os.PathLike) else list(rows)
    chosen = given(options, Options)
    check_output(out, [*paths, *chosen.values()])
    form_named(form)  # A slip should not wait for the decoding.
    if "choose" in chosen:
        for warning in measure(out=paths[0], **options).warnings:
            note(warning)
    elif chosen.keys() - {"seed"}:
        raise InputError("options for decoding need --choose, with the number of conditions")
    # A row that two files share would be in the fit that is to judge it.
    measured = list(
        {row.key or id(row): row for row in [r for p in paths for r in read_rows(p)]}.values()
    )
    calibration = Calibration(str(out), fit_estimators(measured, form))
    calibration.save(out)
    fits = [
        Fit(
            method_of(estimator),
            _kind(estimator.notes),
            "built-in probe" if estimator.notes["built_in"] else "your own",
            *(estimator.notes[name] for name in ("form", "rows", "rmse")),
        )
        for estimator in calibration.estimators
    ]
    if min(fit.rows for fit in fits) < _FEW_ROWS:
        note(f"A fit to fewer than {_FEW_ROWS} rows, and its error, are rough. Measure more.")
    picked = dict.fromkeys(
        (
            [one for way in (None, *FIELD_METHODS) for one in calibration.choices(kind, False, way)]
            or calibration.estimators
        )[0]
        for kind in dict.fromkeys(row.kind for row in measured)
    )
    points = [Point(_kind(one.notes), *pair) for one in picked for pair in one.held_out]
    rmse = math.sqrt(fmean((point.accuracy - point.estimate) ** 2 for point in points))
    name = str(Path(out))
    return CalibrationResult(calibration.recogniser, name, len(measured), rmse, fits, points)


def _kind(notes: dict[str, Any]) -> str:
    return str(SENTENCES.noted_in(notes))
