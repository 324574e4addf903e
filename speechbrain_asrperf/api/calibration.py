"""``calibrate``: fitting estimators to measured rows."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from speechbrain_asrperf.api.measurement import measure
from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.estimation.calibration import SAWER_ALONE, Calibration, method_of
from speechbrain_asrperf.estimation.fitting import fit_estimators, form_named
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.files import PathLike, refuse_same_file
from speechbrain_asrperf.options import Options, given

_FEW_ROWS = 12
_OWN = "your own"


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
    rows: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    form: str | None = None,
    **options: Unpack[Options],
) -> CalibrationResult:
    """Fit the rows that `measure` saved in one file or several, and write the calibration to `out`.

    Parameters
    ----------
    form
        One of `FORMS`, such as ``article``. By default, ours with the least cross-validated error.
    options
        With `choose`, that many conditions are first picked and decoded, as `measure` does with
        these options, and added to the first of `rows`.
    """
    paths = [rows] if isinstance(rows, str | os.PathLike) else list(rows)
    chosen = given(options, Options)
    refuse_same_file(out, [*paths, *chosen.values()])
    if Path(out).resolve() in (Path(path).resolve() for path in paths):
        raise InputError(f"{out} is also an input. Choose another --out.")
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
            "built-in probe" if estimator.notes["built_in"] else _OWN,
            *(estimator.notes[name] for name in ("form", "rows", "rmse")),
        )
        for estimator in calibration.estimators
    ]
    if min(fit.rows for fit in fits) < _FEW_ROWS:
        note(f"A fit to fewer than {_FEW_ROWS} rows, and its error, are rough. Measure more.")
    best: dict[str, Fit] = {}
    for fit in sorted(fits, key=lambda f: (f.method == "posterior", f.speech != _OWN, f.rmse)):
        if fit.method != SAWER_ALONE:
            best.setdefault(fit.task, fit)
    squares = sum(fit.rows * fit.rmse**2 for fit in best.values())
    rmse = math.sqrt(squares / sum(fit.rows for fit in best.values()))
    return CalibrationResult(calibration.recogniser, str(Path(out)), len(measured), rmse, fits)


def _kind(notes: dict[str, Any]) -> str:
    if notes["open_vocabulary"]:
        return "open vocabulary"
    return "sentences" if notes["connected"] else "word lists"
