"""Carrying a fit over to a task of fewer words. The constants come from the fitting side.

Each word is estimated with an error of its own, which averages out only over many words.
"""

from collections.abc import Mapping
from typing import Any

CONCENTRATION = "concentration"
"""That of a `Task`. An estimator's notes have the mean of its rows."""
ONE_WORD = 0.75
"""Past this `excess`, nearly all that is said is one word, and no bound holds."""
QUIRK = 65
"""The 90% bound on one word's own error, in the unit of an estimator's ``interval``."""
_LOG_ODDS = 3.0


def excess(notes: Mapping[str, Any], features: Mapping[str, float]) -> float:
    """Return by how much a task's concentration passes that of a fit: 0 if either is unknown."""
    return max(features.get(CONCENTRATION, 0) - notes.get(CONCENTRATION, 1), 0)


def few_rivals_gain(excess: float) -> float:
    """Return the log-odds to add for a list's search, which loses too much of a short list."""
    return _LOG_ODDS * excess**2
