"""The 90% interval of an estimate, from the errors of a cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from speechbrain_asrperf.estimation.concentration import QUIRK
from speechbrain_asrperf.estimation.conditions import Condition

SPEECH_SECONDS = "speech_seconds"
"""How much speech a condition's measures rest on."""
_AMPLE_SECONDS, _SECOND_DEVIATION = 60.0, 20.0  # From the fitting side.
_COVERAGE = 0.9
_LEAST_NOISES = 4
_USUAL_TILT, _TILT_DEVIATION = 0.2, 0.2  # A prior, chosen on the fitting side.
_TILTS = np.linspace(-1, 1, 101)


def half_width(
    notes: Mapping[str, Any], accuracy: float, excess: float = 0.0, doubt: float = 0.0
) -> float:
    """Return how far the truth may lie from an estimate. It is infinite if that is not known.

    `excess` is that of the task's concentration over the fit's. `doubt` is the standard
    deviation of a further error, at an accuracy of 50%.
    """
    fitted = notes.get("interval", np.inf) * _shape(accuracy, notes.get("tilt", 0))
    further = doubt * scipy.special.ndtri((1 + _COVERAGE) / 2) / _shape(50, 0)
    return float(np.hypot(fitted, _shape(accuracy, 0) * np.sqrt(QUIRK**2 * excess + further**2)))


def sampling_doubt(seconds: float) -> float:
    """Return the `doubt` of measures that are means over so many seconds of speech."""
    seconds = min(max(seconds, 0.01), _AMPLE_SECONDS)
    return _SECOND_DEVIATION * (1 / seconds - 1 / _AMPLE_SECONDS) ** 0.5


def fit_interval(
    estimated: np.ndarray, real: np.ndarray, conditions: Sequence[Condition]
) -> dict[str, float]:
    """Return the notes for `half_width`: the likeliest tilt, and Student's bound on a new error.

    Rows of one noise err together, so noises count as the degrees of freedom. With so few, a
    quantile of the errors themselves would hang on one or two rows.
    """
    shapes = _shape(estimated, _TILTS[:, None])
    spreads = np.sqrt(np.mean(((estimated - real) / shapes) ** 2, 1))
    misfit = len(set(conditions)) * (np.log(shapes).mean(1) + np.log(spreads + 1e-9))
    best = np.argmin(misfit + ((_TILTS - _USUAL_TILT) / _TILT_DEVIATION) ** 2 / 2)
    noises = {condition.noise for condition in conditions}
    freedom = len(noises if len(noises) >= _LEAST_NOISES else set(conditions))
    bound = scipy.special.stdtrit(freedom, (1 + _COVERAGE) / 2) * spreads[best]
    return {"interval": float(bound), "tilt": round(float(_TILTS[best]), 2)}


def _shape(accuracy: float | np.ndarray, tilt: float | np.ndarray) -> np.ndarray:
    """Errors are widest in the middle. Insertions, which have no limit, `tilt` that downwards."""
    return (0.1 + np.sqrt(accuracy * (100 - accuracy)) / 100) * np.exp(tilt * (1 - accuracy / 50))
