"""Searching for spliced words with a Sphinx model's triphones."""

from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Spliced, Weights
from speechbrain_asrperf.acoustics.sphinx import beam
from speechbrain_asrperf.acoustics.sphinx.mixtures import Mixtures
from speechbrain_asrperf.acoustics.sphinx.network import PAUSE, Triphones, build_network, in_units
from speechbrain_asrperf.acoustics.sphinx.parameters import Parameters
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.simd import groups_by_length, in_threads

PULL = 0.7
"""A spliced phone was said between other neighbours, so its triphone scores too low. It gets this
share of the way to the score of the triphone that was said."""
LUCK = 0.7
"""Real words are clear or unclear as a whole, and splicing averages that out. So each word's frames
gain or lose a number of nats, with this standard deviation."""
_SCORES_AT_ONCE = 2**21


class ListSearch:
    """A `SplicedSearch`. The parameters are those of `Recogniser.list_search`."""

    def __init__(
        self,
        model: Parameters,
        task: Task,
        lexicon: Lexicon,
        weights: Weights,
        spoken: Sequence[Spliced],
        contexts: np.ndarray,
    ) -> None:
        assert isinstance(task.model, BackoffModel)
        words = Triphones(model, task.model.words, lexicon)
        parts = [part for word in spoken for part in word.parts]
        places = np.repeat(
            [at for word in spoken for at in (PAUSE, *words.spans[word.entry, word.phones], PAUSE)],
            [len(part) for part in parts],
        )
        self._needed, frames = np.unique(np.concatenate(parts), return_inverse=True)
        triples = contexts[self._needed]
        said = model.definition.senones_of(triples, *(triples[:, 1:] == words.phones[PAUSE]).T)

        states = np.full(model.weights.shape[1], -1)  # That each senone in use refines.
        for senones, phones in ((words.senones, words.phones), (said, triples[:, 0])):
            states[senones] = 3 * phones[:, None] + np.arange(3)
        used = np.argsort(states, kind="stable")[(states < 0).sum() :]
        column_of = np.zeros(len(states), np.int64)
        column_of[used] = np.arange(len(used))
        self._mixtures = Mixtures(model, used, states[used])
        self._stay = in_units(np.log(model.stay)).ravel()[states[used]].astype(np.int16)
        log_probs = task.model.levels[0].log_prob
        self._network = build_network(model, words, log_probs, weights, column_of)

        sizes = [sum(map(len, word.parts)) for word in spoken]
        luck = in_units(np.random.default_rng(0).normal(0, LUCK, len(spoken))).repeat(sizes)
        self._spoken = beam.Utterances(
            np.cumsum([0, *sizes]),
            frames,
            column_of[words.senones[places]],
            column_of[said],
            PULL,
            luck * (places != PAUSE),
        )

    @staticmethod
    def suits(model: Parameters) -> bool:
        """Whether a model has triphones of three states, which share their codebooks."""
        return model.tied and model.topology.states == 3 and len(model.definition.contexts) > 0

    def __call__(self, features: torch.Tensor) -> np.ndarray:
        needed, size = features.numpy()[self._needed], _SCORES_AT_ONCE // len(self._stay)
        scores = np.empty((len(needed), len(self._stay)), np.int16)
        for first in range(0, len(needed), size):
            some = self._mixtures(needed[first : first + size]).numpy()
            beam.quantise(some, self._stay, scores[first : first + size])
        lengths = np.diff(self._spoken.starts)
        heard = np.empty(len(lengths), np.int64)
        in_threads(
            lambda share: beam.search(scores, self._network, self._spoken, share, heard),
            groups_by_length(lengths),
        )
        return heard
