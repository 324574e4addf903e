"""``calibrate``: fitting estimators to measured rows."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import note
from speechbrain_asrperf.estimation.calibration import Calibration, method_of
from speechbrain_asrperf.estimation.fitting import fit_estimators
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.files import PathLike, refuse_same_file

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
class CalibrationResult(Result):
    """The result of `calibrate`. `rmse` is that of the fits which `estimate` would pick."""

    recogniser: str
    calibration: str
    rows: int
    rmse: float
    fits: list[Fit]


@with_warnings
def calibrate(
    rows: PathLike | Sequence[PathLike], out: PathLike, *, form: str | None = None
) -> CalibrationResult:
    """Fit the rows that `measure` saved in one file or several, and write the calibration to `out`.

    Parameters
    ----------
    form
        One of `FORMS`, such as ``article``. By default, ours with the least cross-validated error.
    """
    paths = [rows] if isinstance(rows, str | os.PathLike) else list(rows)
    refuse_same_file(out, paths)
    # A row that two files share would be in the fit that is to judge it.
    measured = list(
        {row.key or id(row): row for row in [r for p in paths for r in read_rows(p)]}.values()
    )
    calibration = Calibration(str(out), fit_estimators(measured, form))
    calibration.save(out)
    fits = [
        Fit(
            method_of(estimator),
            "sentences" if estimator.notes["connected"] else "word lists",
            "built-in probe" if estimator.notes["built_in"] else "your own",
            *(estimator.notes[name] for name in ("form", "rows", "rmse")),
        )
        for estimator in calibration.estimators
    ]
    if min(fit.rows for fit in fits) < _FEW_ROWS:
        note(f"A fit to fewer than {_FEW_ROWS} rows, and its error, are rough. Measure more.")
    picks = [c[0].notes for kind in (False, True) if (c := calibration.choices(kind, False, None))]
    squares = sum(pick["rows"] * pick["rmse"] ** 2 for pick in picks)
    rmse = math.sqrt(squares / sum(pick["rows"] for pick in picks))
    return CalibrationResult(calibration.recogniser, str(Path(out)), len(measured), rmse, fits)
