"""Searching for spliced entries and sentences with a Sphinx model's triphones."""

from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Spliced, Weights
from speechbrain_asrperf.acoustics.sphinx import beam, loop
from speechbrain_asrperf.acoustics.sphinx.network import Triphones, build_loop, build_network
from speechbrain_asrperf.acoustics.sphinx.parameters import Parameters
from speechbrain_asrperf.acoustics.sphinx.spliced import SplicedScores
from speechbrain_asrperf.language.dense import DenseTrigram
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.simd import groups_by_length, in_threads

_LIST_PULL, _LOOP_PULL = 0.7, 0.4  # Chosen on the fitting side.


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
        self._scores = SplicedScores(model, words, spoken, contexts, _LIST_PULL)
        log_probs = task.model.levels[0].log_prob
        self._network = build_network(model, words, log_probs, weights, self._scores.column_of)

    def __call__(self, features: torch.Tensor) -> np.ndarray:
        scores, spoken = self._scores(features), self._scores.utterances
        lengths = np.diff(spoken.starts)
        heard = np.empty(len(lengths), np.int64)
        in_threads(
            lambda share: beam.search(scores, self._network, spoken, share, heard),
            groups_by_length(lengths),
        )
        return heard


class LoopSearch:
    """A `SentenceSearch`. The parameters are those of `Recogniser.sentence_search`."""

    def __init__(
        self,
        model: Parameters,
        lexicon: Lexicon,
        weights: Weights,
        trigram: DenseTrigram,
        spoken: Sequence[Sequence[Spliced]],
        contexts: np.ndarray,
    ) -> None:
        words = Triphones(model, trigram.words, lexicon)
        self._scores = SplicedScores(
            model, words, [x for one in spoken for x in one], contexts, _LOOP_PULL
        )
        self._loop = build_loop(model, words, trigram, weights, self._scores.column_of)
        starts = self._scores.utterances.starts[np.cumsum([0, *map(len, spoken)])]
        self._spoken = self._scores.utterances._replace(starts=starts)

    def __call__(self, features: torch.Tensor) -> list[list[int]]:
        scores, starts = self._scores(features), self._spoken.starts
        heard = np.full(starts[-1], beam.NO_ENTRY)
        in_threads(
            lambda share: loop.search(scores, self._loop, self._spoken, share, heard),
            groups_by_length(np.diff(starts)),
        )
        return [words[words >= 0].tolist() for words in np.split(heard, starts[1:-1])]
