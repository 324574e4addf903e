"""Carrying a fit over to a task in which another share of the words is unknown.

A logistic curve cannot learn this from a few tasks: it takes unknown words for hard ones, which
cost little in quiet.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

CEILING = "ceiling"
"""Among features, the accuracy that a task cannot pass because of its unknown words."""
_LIST_POWER, _SENTENCE_POWER = 1.0, 2.0
"""An unknown entry costs itself alone. In a sentence, an unknown word also spoils its neighbours,
and is heard as several words. The fitting side chose how much that costs."""
_ERROR_RATES = (
    *("sawer", "blurred_sawer", "rehearsed_sawer"),
    *("rehearsed_search_errors", "rehearsed_sentence_errors"),
)
"""The features that count each unknown word as one error."""


@dataclass(frozen=True)
class UnknownWords:
    """The range of a fit's ceilings, and the `power` of the known share in the accuracy.

    The fitted curve is that of the `highest`.
    """

    lowest: float
    highest: float
    power: float

    def __post_init__(self) -> None:
        if not (0 < self.lowest <= self.highest <= 100 and self.power >= 1):
            raise ValueError("the share of known words, or its power, is out of bounds")

    @classmethod
    def of(cls, connected: bool, ceilings: Sequence[float]) -> "UnknownWords":
        return cls(min(ceilings), max(ceilings), _SENTENCE_POWER if connected else _LIST_POWER)

    def set_aside(
        self, inputs: Mapping[str, torch.Tensor], ceiling: torch.Tensor
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Return a task's inputs as they would be on the curve, and the factor on the result."""
        share = ceiling / self.highest
        moved = {
            name: (x - (100 - x) * (1 / share - 1)).clamp(min=0) if name in _ERROR_RATES else x
            for name, x in inputs.items()
        }
        return moved, share**self.power

    def doubt(self, ceiling: float) -> float:
        """Return by what share an estimate may be off, at a ceiling past those of the fit.

        What unknown words cost beyond themselves goes from none to twice the usual, by the task.
        """
        past = max(self.lowest / ceiling, ceiling / self.highest, 1)
        return float(past ** (self.power - 1) - 1)
