"""Scoring spliced words with a Sphinx model's triphones."""

from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Spliced
from speechbrain_asrperf.acoustics.sphinx import beam
from speechbrain_asrperf.acoustics.sphinx.mixtures import Mixtures
from speechbrain_asrperf.acoustics.sphinx.network import PAUSE, Triphones, in_units
from speechbrain_asrperf.acoustics.sphinx.parameters import Parameters

LUCK = 0.7
"""Real words are clear or unclear as a whole, and splicing averages that out. So each word's frames
gain or lose a number of nats, with this standard deviation."""
_SCORES_AT_ONCE = 2**21


class SplicedScores:
    """Maps a probe's features to the scores of the frames that are `spoken`, for `words`.

    Parameters
    ----------
    pull
        A spliced phone was said between other neighbours, so its triphone scores too low. It gets
        this share of the way to the score of the triphone that was said.

    Attributes
    ----------
    column_of
        Each senone's column in the scores.
    utterances
        One for each spoken word.
    """

    def __init__(
        self,
        model: Parameters,
        words: Triphones,
        spoken: Sequence[Spliced],
        contexts: np.ndarray,
        pull: float,
    ) -> None:
        parts = [part for word in spoken for part in word.parts]
        places = np.repeat(
            [at for word in spoken for at in (PAUSE, *words.spans[word.entry, word.phones], PAUSE)],
            [len(part) for part in parts],
        )
        self._needed, frames = np.unique(np.concatenate(parts), return_inverse=True)
        triples = contexts[self._needed]
        said = model.definition.senones_said(triples, words.phones[PAUSE])

        states = np.full(model.weights.shape[1], -1)  # That each senone in use refines.
        for senones, phones in ((words.senones, words.phones), (said, triples[:, 0])):
            states[senones] = 3 * phones[:, None] + np.arange(3)
        used = np.argsort(states, kind="stable")[(states < 0).sum() :]
        self.column_of = np.zeros(len(states), np.int64)
        self.column_of[used] = np.arange(len(used))
        self._mixtures = Mixtures(model, used, states[used])
        self._stay = in_units(np.log(model.stay)).ravel()[states[used]].astype(np.int16)

        sizes = [sum(map(len, word.parts)) for word in spoken]
        luck = in_units(np.random.default_rng(0).normal(0, LUCK, len(spoken))).repeat(sizes)
        self.utterances = beam.Utterances(
            np.cumsum([0, *sizes]),
            frames,
            self.column_of[words.senones[places]],
            self.column_of[said],
            pull,
            luck * (places != PAUSE),
        )

    @staticmethod
    def suit(model: Parameters) -> bool:
        """Whether a model has triphones of three states, which share their codebooks."""
        return model.tied and model.topology.states == 3 and len(model.definition.contexts) > 0

    def __call__(self, features: torch.Tensor) -> np.ndarray:
        needed, size = features.numpy()[self._needed], _SCORES_AT_ONCE // len(self._stay)
        scores = np.empty((len(needed), len(self._stay)), np.int16)
        for first in range(0, len(needed), size):
            some = self._mixtures(needed[first : first + size]).numpy()
            beam.quantise(some, self._stay, scores[first : first + size])
        return scores
