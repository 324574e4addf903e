"""What the rest of the package asks of a recogniser."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.dense import DenseTrigram
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation
from speechbrain_asrperf.language.task import Task

Decode = Callable[[Sequence[torch.Tensor]], list[str]]
"""Maps waveforms, or a front end's cepstra, to the words heard."""
Transcribed = Iterable[tuple[torch.Tensor, Sequence[str]]]
"""Waveforms, each with its words."""
SplicedSearch = Callable[[torch.Tensor], np.ndarray]
"""Maps a probe's features to the entry that each spliced word is heard as, or to −1 for none."""
SentenceSearch = Callable[[torch.Tensor], list[list[int]]]
"""Maps a probe's features to the words that are heard in each spliced sentence."""


class Frames(NamedTuple):
    """Frames' scores, and the features behind them."""

    scores: torch.Tensor
    features: torch.Tensor


class Spliced(NamedTuple):
    """An entry or a word, said with a probe's frames: those of a pause, each phone and a pause."""

    entry: int
    phones: Pronunciation
    parts: list[np.ndarray]


@dataclass(frozen=True)
class Weights:
    """A decoder's balance: acoustic + `lm_weight`·log p(words) + `word_bonus`·words, in nats."""

    lm_weight: float
    word_bonus: float


def same_recogniser(name: str, other: str) -> bool:
    """Compare two names. What follows an ``@`` is a hash of the model, and alone decides."""
    return name.rpartition("@")[2] == other.rpartition("@")[2]


def is_english(language: object) -> bool:
    """Whether a language's name or code, such as ``en-GB``, means English."""
    return str(language).lower().replace("_", "-").partition("-")[0] in ("en", "eng", "english")


class Recogniser:
    """A recogniser. Each kind overrides what it can do.

    Attributes
    ----------
    name
        What calibrations are tied to.
    weights
        The decoder's own.
    acoustic_scale
        The exponent γ of confusability that suits those weights.
    scores_frames
        Whether `frame_scores` works.
    follows_text
        Whether `token_chances` works.
    searches
        Whether `list_search` and `sentence_search` work.
    takes_cepstra
        Whether front ends that output cepstra can feed it.
    early_stop_bonus
        If its search of a list can give up, with nothing or with a phrase's first words: the head
        start, in nats, that makes those as common in rehearsal as they really are.
    closed_vocabulary
        Whether it hears only the words of its language model.
    lm_order
        If its decoder reads no n-grams above some order: that order.
    general_model
        Its own language model for general English.
    """

    name: str
    units: Units
    topology: Topology
    english: bool
    weights: Weights
    acoustic_scale = 0.15
    scores_frames = False
    follows_text = False
    searches = False
    takes_cepstra = False
    early_stop_bonus: float | None = None
    closed_vocabulary = False
    lm_order: int | None = None
    general_model: Path | None = None

    @property
    def has_phone_model(self) -> bool:
        """Whether `phone_model` works without the user's speech."""
        return True

    @cached_property
    def phone_model(self) -> PhoneModel:
        """The phone model that is used unless the user asks for another."""
        return self.extract(None, self.lexicon(), None, "normalise")

    def lexicon(self, keep_case: bool = False, added: PathLike | None = None) -> Lexicon:
        """Return how it writes words in its units, with the pronunciations of the file `added`."""
        return self.units.lexicon(self.english, keep_case, added)

    def extract(
        self, speech: Transcribed | None, lexicon: Lexicon, measure: str | None, compression: str
    ) -> PhoneModel:
        """Estimate a phone model, from `speech` if there is any."""
        raise self._cannot("be estimated again")

    def frame_scores(self, heard: torch.Tensor) -> torch.Tensor:
        """Return the log scores ``(frames, states)`` of a waveform, or of a front end's cepstra."""
        raise self._cannot("score audio")

    def features(self, heard: torch.Tensor) -> torch.Tensor:
        """Do the part of `frame_scores` that needs the whole utterance."""
        return self.frame_scores(heard)

    def scores_of(self, features: torch.Tensor) -> torch.Tensor:
        """Do the rest, which is faster on the frames of many utterances at once."""
        return features

    def token_chances(self, speech: Transcribed) -> torch.Tensor:
        """Return the probability of each token of the words, given the sound and those before."""
        raise self._cannot("follow a text")

    def list_search(
        self,
        task: Task,
        lexicon: Lexicon,
        weights: Weights,
        spoken: Sequence[Spliced],
        contexts: np.ndarray,
    ) -> SplicedSearch:
        """Prepare to search for spliced words as its own decoder would.

        `contexts` has, for each frame of the probe, its phone and that one's two neighbours.
        """
        raise self._cannot("search a list")

    def sentence_search(
        self,
        lexicon: Lexicon,
        weights: Weights,
        trigram: DenseTrigram,
        spoken: Sequence[Sequence[Spliced]],
        contexts: np.ndarray,
    ) -> SentenceSearch:
        """As `list_search`, for sentences of the words of `trigram`."""
        raise self._cannot("search sentences")

    def decoder(
        self, task: Task | None, lexicon: Lexicon, weights: Weights
    ) -> AbstractContextManager[Decode]:
        """Get ready to decode. Without a task, the vocabulary is the model's own, open one."""
        raise self._cannot("decode")

    def _cannot(self, what: str) -> InputError:
        return InputError(f"a saved phone model cannot {what}. Give --model the recogniser itself.")


class SavedRecogniser(Recogniser):
    """A recogniser of which only the phone model is known."""

    def __init__(self, model: PhoneModel, name: str) -> None:
        self._model, self.topology, info = model, model.topology, model.info
        try:
            self.name = str(info.get("recogniser", name))
            self.units = (
                Units(model.phones, **info["units"])
                if "units" in info
                else Units(model.phones, "phones")
            )
            self.english = bool(info.get("english", self.units.look_english))
            self.weights = Weights(*map(float, info.get("weights", (1, 0))))
            self.acoustic_scale = float(info.get("acoustic_scale", self.acoustic_scale))
        except (TypeError, ValueError) as error:
            raise InputError(f"the phone model {name} is damaged: {error}") from error

    @cached_property
    def phone_model(self) -> PhoneModel:
        return self._model
