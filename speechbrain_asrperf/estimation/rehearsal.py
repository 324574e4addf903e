"""Rehearsal: recognising the task's words, spliced from the frame scores of a probe.

The probe passes through the condition and the acoustic model once. Its phone segments are then
spliced into a sample of the task's words, each of which competes with the whole vocabulary.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Frames, Spliced, SplicedSearch
from speechbrain_asrperf.confusability.competition import Competition
from speechbrain_asrperf.confusability.frames import FrameScorer
from speechbrain_asrperf.confusability.metrics import CELLS_AT_ONCE, smoothing_for
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.estimation.probe import CannotRehearse, Probe
from speechbrain_asrperf.estimation.sentence_rehearsal import (
    SENTENCES_SEARCHED,
    PrepareSearch,
    SentenceRehearsal,
)
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import Task

SEARCHED = "rehearsed_search_errors"
SEARCHES = (SEARCHED, SENTENCES_SEARCHED)
_DRAWS = (512, 1024)  # For the largest vocabularies, and for small ones.
_PAIRS_SEARCHED, _LEAST_SEARCHED = 5e6, 128
_LEAST_COVERED = 0.5
_WEAKEST = 5


@dataclass(frozen=True)
class WeakEntry:
    """A word that fails early: how often in rehearsal, in percent, and what it is heard as.

    `heard` is empty if that is nothing at all.
    """

    spoken: str
    heard: str
    error_rate: float


class EarlyStops:
    """What a search of a list hears when it gives up: nothing, or the first words of a phrase.

    Those that are shorter than the spoken entry get the head start `bonus`, in nats.
    """

    def __init__(
        self,
        entries: Sequence[str],
        lexicon: Lexicon,
        model: PhoneModel,
        pause_states: Sequence[int],
        bonus: float,
    ) -> None:
        split = [entry.split(" ") for entry in entries]
        starts = {" ".join(words[:n]) for words in split for n in range(1, len(words))}
        heard = {
            phones: start
            for start in sorted(starts.difference(entries))
            for phones in lexicon.pronounce(start)
        }
        self._scorer = FrameScorer(model, list(heard), pause_states) if heard else None
        self.names = ["", *heard.values()]
        self._heard_words = torch.tensor([len(name.split()) for name in self.names])
        self._spoken_words, self._bonus = torch.tensor([len(words) for words in split]), bonus

    def best(
        self,
        scores: torch.Tensor,
        utterances: Sequence[np.ndarray],
        pauses: torch.Tensor,
        spoken: Sequence[int],
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the score and the number of each utterance's best stop, given a mere pause's."""
        paths = pauses[:, None]
        if self._scorer:
            paths = torch.cat([paths, self._scorer(scores, utterances)], 1)
        shorter = self._heard_words < self._spoken_words[list(spoken), None]
        return (paths + self._bonus * shorter).max(1)


class Rehearsal:
    """A sample of a task's words, spliced from a probe, to be recognised in any condition.

    Parameters
    ----------
    search, sentence_search
        Prepare the recogniser's own search, which gives a second opinion.
    """

    def __init__(
        self,
        probe: Probe,
        model: PhoneModel,
        task: Task,
        vocabulary: Vocabulary,
        scale: float,
        seed: int,
        stops: EarlyStops | None = None,
        search: Callable[[Sequence[Spliced], np.ndarray], SplicedSearch] | None = None,
        sentence_search: PrepareSearch | None = None,
    ) -> None:
        self._vocabulary, self._scale, self._stops = vocabulary, scale, stops
        generator, splicer = np.random.default_rng(seed), probe.splicer
        ways = {
            w: [v for v in vocabulary.variants[w] if splicer.covers(v)] for w in vocabulary.said
        }
        known = np.concatenate(list(vocabulary.said.values()))
        tokens = known[[bool(ways[word]) for word in task.numbers[known]]]
        if task.weights[tokens].sum() < _LEAST_COVERED * task.weights[known].sum():
            raise CannotRehearse("the speech lacks sounds of most of the task's words")
        self._known_share = task.weights[known].sum() / task.weights[task.is_word].sum()

        draws = int(np.clip(2e7 / len(vocabulary.heard), *_DRAWS))
        reach = task.weights[tokens].cumsum()  # Even steps give every word its fair share of draws.
        self._tokens = tokens[np.searchsorted(reach, (np.arange(draws) + 0.5) / draws * reach[-1])]
        self._words = task.numbers[self._tokens].tolist()
        spoken = [
            Spliced(word, phones, splicer.splice(phones, task.isolated, generator))
            for word in self._words
            for phones in [ways[word][generator.integers(len(ways[word]))]]
        ]
        self._spliced = [np.concatenate(word.parts) for word in spoken]
        stride = math.ceil(draws * len(vocabulary.heard) / _PAIRS_SEARCHED)
        searched = spoken[:: min(stride, draws // _LEAST_SEARCHED)]
        self._searched = np.array([word.entry for word in searched])
        self._search = cache(partial(search, searched, splicer.contexts)) if search else None
        sentences = partial(SentenceRehearsal, splicer, task, vocabulary, ways, seed)
        self._sentences = cache(partial(sentences, sentence_search)) if sentence_search else None
        # The mean inverse length. Real short words are harder than spliced ones.
        self._brevity = float(np.mean([1 / len(ways[word][0]) for word in self._words]))
        self._competition = Competition(task, smoothing_for(task))
        pauses = splicer.pause_states if task.isolated else []
        self._scorer = FrameScorer(model, vocabulary.heard, pauses)

    def __call__(
        self, frames: Frames, wanted: Container[str] = SEARCHES
    ) -> tuple[dict[str, float], list[WeakEntry]]:
        """Return the features of a condition, and its weakest words, from `Probe.joined` frames.

        A search runs only if its feature is `wanted`.
        """
        right, rivals, chances = self._recognise(frames.scores)
        features = {
            "rehearsed_sawer": float(100 * (1 - self._known_share * right.mean())),
            "rehearsed_brevity": self._brevity,
        }
        if self._search and SEARCHED in wanted:
            found = self._search()(frames.features) == self._searched
            features[SEARCHED] = float(100 * (1 - self._known_share * found.mean()))
        if self._sentences and SENTENCES_SEARCHED in wanted:
            accuracy = self._sentences()(frames.features)
            features[SENTENCES_SEARCHED] = float(100 * (1 - self._known_share * accuracy))
        return features, self._weakest(right, rivals, chances)

    def _recognise(self, scores: torch.Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        order = np.argsort([len(frames) for frames in self._spliced], kind="stable")
        columns = len(self._vocabulary.heard) + (len(self._stops.names) if self._stops else 0)
        size = max(64, CELLS_AT_ONCE // columns // 64 * 64)
        right, chances = np.empty((2, len(order)))
        rivals = np.empty(len(order), np.int64)
        pauses = self._scorer.pauses(scores, self._spliced if self._stops else [])
        for draws in np.split(order, range(size, len(order), size)):
            spliced = [self._spliced[draw] for draw in draws]
            words = [self._words[draw] for draw in draws]
            paths = self._scorer(scores, spliced)
            c, own = self._vocabulary.confusions(paths, words, self._scale)
            outcome = self._competition(c, list(self._tokens[draws, None]), top=1)
            right[draws], rivals[draws] = outcome.right, outcome.rivals[:, 0]
            chances[draws] = outcome.chances[:, 0]
            if self._stops:  # A stop is one more competitor, numbered after the entries.
                stop, number = self._stops.best(scores, spliced, pauses[draws], words)
                odds = outcome.right * (self._scale * (stop - own)).clamp(max=60).exp().numpy()
                rivals[draws] = np.where(odds > chances[draws], c.shape[1] + number, rivals[draws])
                right[draws] /= 1 + odds
                chances[draws] = np.maximum(odds, chances[draws]) / (1 + odds)
        return right, rivals, chances

    def _weakest(
        self, right: np.ndarray, rivals: np.ndarray, chances: np.ndarray
    ) -> list[WeakEntry]:
        """Rank words by the errors that they cause, so that one unlucky draw does not lead."""
        draws = defaultdict(list)
        for draw, word in enumerate(self._words):
            draws[word].append(draw)
        names, weakest = [*self._vocabulary.words, *(self._stops.names if self._stops else ())], []
        for word in sorted(draws, key=lambda word: -(1 - right[draws[word]]).sum())[:_WEAKEST]:
            votes = np.bincount(rivals[draws[word]], chances[draws[word]])
            if votes.max() > 0:
                error_rate = float(100 * (1 - right[draws[word]].mean()))
                weakest.append(WeakEntry(names[word], names[votes.argmax()], error_rate))
        return weakest
