"""Carrying a fit over to a task in which another share of the words is unknown.

A logistic curve cannot learn this from a few tasks: it takes unknown words for hard ones, which
cost little in quiet.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.task import Task

CEILING, UNKNOWN_COST = UNKNOWN_FEATURES = "ceiling", "unknown_cost"
"""The accuracy that a task cannot pass because of its unknown words, and the errors of each."""
_ERRORS_A_LENGTH = 1.2  # Chosen on the fitting side.
_ERROR_RATES = (
    *("sawer", "blurred_sawer", "rehearsed_sawer"),
    *("rehearsed_list_errors", "rehearsed_search_errors", "rehearsed_sentence_errors"),
)
"""The features that count each unknown word as one error."""


def unknown_cost(task: Task) -> float:
    """Return the errors of an unknown word. In a sentence, a long one is heard as several."""
    unknown, known = task.is_word & (task.numbers < 0), task.is_word & (task.numbers >= 0)
    if task.isolated or not (unknown.any() and known.any()):
        return 1.0
    lengths = np.array([*map(len, task.tokens)])
    return max(1.0, _ERRORS_A_LENGTH * float(lengths[unknown].mean() / lengths[known].mean()))


@dataclass(frozen=True)
class Ceilings:
    """The range of the ceilings that a fit saw. Its curve is that of the `highest`."""

    lowest: float
    highest: float

    def __post_init__(self) -> None:
        if not 0 < self.lowest <= self.highest <= 100:
            raise InputError("a ceiling is a percentage of known words, above 0 and up to 100")

    def set_aside(
        self, inputs: Mapping[str, torch.Tensor], ceiling: torch.Tensor, cost: torch.Tensor
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Return a task's inputs as they would be on the curve, and the factor on the result."""
        share = ceiling / self.highest
        moved = {
            name: (x - (100 - x) * (1 / share - 1)).clamp(min=0) if name in _ERROR_RATES else x
            for name, x in inputs.items()
        }
        return moved, share**cost

    def doubt(self, ceiling: float) -> float:
        """Return by what share an estimate for sentences may be off, past the fit's ceilings.

        The cost of an unknown word is known only to about one error.
        """
        return max(self.lowest / ceiling, ceiling / self.highest, 1) - 1
