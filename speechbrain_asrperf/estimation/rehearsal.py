"""Rehearsal: recognising the task's words, spliced from the frame scores of a probe.

The probe passes through the condition and the acoustic model once. Its phone segments are then
spliced into a sample of the task's words, each of which competes with the whole vocabulary.
"""

import math
from collections.abc import Callable, Container, Sequence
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
from speechbrain_asrperf.estimation.splicing import FITTING, VARIED
from speechbrain_asrperf.estimation.weakest import NOTHING, Fates, Mistakes
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import Task

BREVITY = "rehearsed_brevity"
SEARCHED = "rehearsed_list_errors"
LIST_SEARCHES = {SEARCHED: VARIED, "rehearsed_search_errors": FITTING}
"""How each feature's words are spliced. Users' stored calibrations may take the second."""
SEARCHES = (SEARCHED, SENTENCES_SEARCHED)
"""Those that are measured for a new calibration."""
ALL_SEARCHES = (*LIST_SEARCHES, SENTENCES_SEARCHED)
_DRAWS = (512, 1024)  # For the largest vocabularies, and for small ones.
_PAIRS_SEARCHED, _LEAST_SEARCHED = 5e6, 128
_LEAST_COVERED = 0.5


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
        self._heard_words = torch.tensor([0, *(len(start.split()) for start in heard.values())])
        self._spoken_words, self._bonus = torch.tensor([len(words) for words in split]), bonus

    def __len__(self) -> int:
        return len(self._heard_words)

    def best(
        self,
        scores: torch.Tensor,
        utterances: Sequence[np.ndarray],
        pauses: torch.Tensor,
        spoken: Sequence[int],
    ) -> torch.Tensor:
        """Return the score of each utterance's best stop, given a mere pause's."""
        paths = pauses[:, None]
        if self._scorer:
            paths = torch.cat([paths, self._scorer(scores, utterances)], 1)
        shorter = self._heard_words < self._spoken_words[list(spoken), None]
        return (paths + self._bonus * shorter).amax(1)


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
        self._task, self._vocabulary, self._scale, self._stops = task, vocabulary, scale, stops
        splicer = probe.splicer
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
        self._words = words = task.numbers[self._tokens].tolist()

        def spliced(chance: float) -> list[Spliced]:
            generator = np.random.default_rng(seed)
            return [
                Spliced(word, phones, splicer.splice(phones, task.isolated, generator, chance))
                for word in words
                for phones in [ways[word][generator.integers(len(ways[word]))]]
            ]

        self._spliced = [np.concatenate(word.parts) for word in spliced(FITTING)]
        stride = math.ceil(draws * len(vocabulary.heard) / _PAIRS_SEARCHED)
        some = slice(None, None, min(stride, draws // _LEAST_SEARCHED))
        self._searched = np.array(self._words[some])
        self._search = search and cache(lambda x: search(spliced(x)[some], splicer.contexts))
        sentences = partial(SentenceRehearsal, splicer, task, vocabulary, ways, seed)
        self._sentences = cache(partial(sentences, sentence_search)) if sentence_search else None
        # The mean inverse length. Real short words are harder than spliced ones.
        self._brevity = float(np.mean([1 / len(ways[word][0]) for word in self._words]))
        self._competition = Competition(task, smoothing_for(task))
        pauses = splicer.pause_states if task.isolated else []
        self._scorer = FrameScorer(model, vocabulary.heard, pauses)

    def __call__(
        self, frames: Frames, wanted: Container[str] = SEARCHES
    ) -> tuple[dict[str, float], Mistakes]:
        """Return the features of a condition, and each word's fate, from `Probe.joined` frames.

        A search runs only if its feature is `wanted`.
        """
        best_paths, searched = self._recognise(frames.scores), None
        errors = {"rehearsed_sawer": best_paths.failed.mean()}
        for name, chance in LIST_SEARCHES.items():
            if self._search and name in wanted:
                searched = Fates.of(self._searched, self._search(chance)(frames.features))
                errors[name] = searched.failed.mean()
        if self._sentences and SENTENCES_SEARCHED in wanted:
            errors[SENTENCES_SEARCHED], searched = self._sentences()(frames.features)
        features = {k: float(100 * (1 - self._known_share * (1 - x))) for k, x in errors.items()}
        features[BREVITY] = self._brevity
        return features, Mistakes(self._task, best_paths, searched)

    def _recognise(self, scores: torch.Tensor) -> Fates:
        order = np.argsort([len(frames) for frames in self._spliced], kind="stable")
        columns = len(self._vocabulary.heard) + len(self._stops or ())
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
            if self._stops:  # A stop is one more competitor.
                stop = self._stops.best(scores, spliced, pauses[draws], words)
                odds = outcome.right * (self._scale * (stop - own)).clamp(max=60).exp().numpy()
                rivals[draws] = np.where(odds > chances[draws], NOTHING, rivals[draws])
                right[draws] /= 1 + odds
                chances[draws] = np.maximum(odds, chances[draws]) / (1 + odds)
        return Fates(np.array(self._words), 1 - right, chances, rivals)
