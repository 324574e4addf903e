"""The kinds of task that are calibrated apart."""

from collections.abc import Mapping
from typing import Any, NamedTuple

FEW_WORDS = "few_words"
"""The feature that marks such a task's rows, even if they have no clean speech to rehearse."""


class Kind(NamedTuple):
    """A kind of task. An estimator's notes have these fields too.

    Attributes
    ----------
    connected
        True for sentences, False for entries of a list.
    open_vocabulary
        Whether the recogniser is given no list and no language model.
    few_words
        Whether it is sentences of so few words that rehearsal can search them.
    """

    connected: bool
    open_vocabulary: bool = False
    few_words: bool = False

    @property
    def dictation(self) -> bool:
        """Whether it is sentences of many words, or of any."""
        return self.connected and not self.few_words

    def noted_in(self, notes: Mapping[str, Any]) -> Kind:
        """Return the kind that an estimator is for. Where `notes` are silent, it suits this."""
        return Kind(*(notes.get(name, own) for name, own in self._asdict().items()))

    def __str__(self) -> str:
        if self.open_vocabulary:
            return "open vocabulary"
        if self.few_words:
            return "sentences of few words"
        return "sentences" if self.connected else "word lists"


SENTENCES = Kind(connected=True)
