"""Rehearsal without frames: how well a model follows the transcripts of degraded speech."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import torch

from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.transcripts import NO_FIT, Excerpt
from speechbrain_asrperf.acoustics.whisper import MAX_SECONDS
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import note
from speechbrain_asrperf.estimation.conditions import Pair, Trial
from speechbrain_asrperf.estimation.probe import TOO_LITTLE, CannotRehearse, sample_speech
from speechbrain_asrperf.language.text import Tokeniser

TOKEN_ERRORS = "rehearsed_token_errors"
_LEAST_WORDS = 70
_JUDGED, _CHANCE = 8, 0.2  # Utterances, and their tokens' mean chance. From the fitting side.


class Script:
    """A sample of a trial's transcribed speech.

    Attributes
    ----------
    words
        Of each utterance, by its ID.
    """

    def __init__(self, trial: Trial, tokenise: Tokeniser, recogniser: Recogniser) -> None:
        sample = sample_speech(trial, tokenise, _suits)
        if not sample:
            raise CannotRehearse(
                f"the speech needs English transcripts, and utterances of up to {MAX_SECONDS} s"
            )
        self.words = {said.id: said.words for said in sample}
        self._recogniser, self._judged = recogniser, [] if trial.trusted else sample[:_JUDGED]

    @cached_property
    def doubt(self) -> float:
        """Infinite if the transcripts seem to be those of other speech, and else 0.

        Each utterance is heard alone. Joined, transcripts that are off by a row would nearly fit.
        """
        chances = [self._recogniser.token_chances([(x.wave, x.words)]) for x in self._judged]
        if chances and torch.cat(chances).mean() < _CHANCE:
            note(NO_FIT)
            return math.inf
        return 0.0

    def check_size(self) -> None:
        """Raise `CannotRehearse` if there is too little speech for a steady figure."""
        if sum(map(len, self.words.values())) < _LEAST_WORDS:
            raise CannotRehearse(TOO_LITTLE)


class Reading:
    """A script in one condition.

    Attributes
    ----------
    trial
        The same trial. Running through its audio keeps that of the script, for `features`.
    """

    def __init__(self, script: Script, trial: Trial) -> None:
        self._words = script.words
        self._heard: dict[str, torch.Tensor] = {}

        def kept() -> Iterator[Pair]:
            for pair in trial.pairs():
                if pair.id in self._words:
                    self._heard[pair.id] = pair.in_step()[0]
                yield pair

        self.trial = replace(trial, pairs=kept)

    def features(self, recogniser: Recogniser) -> dict[str, float]:
        """Return the percentage of tokens that are expected to be wrong, after the right ones."""
        speech = ((wave, self._words[key]) for key, wave in self._heard.items())
        return {TOKEN_ERRORS: 100 * (1 - float(recogniser.token_chances(speech).mean()))}


def _suits(said: Excerpt) -> bool:
    english = any(word.isascii() and word.isalpha() for word in said.words)
    return english and said.whole and len(said.wave) <= MAX_SECONDS * SAMPLE_RATE
