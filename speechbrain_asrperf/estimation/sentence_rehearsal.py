"""Rehearsing whole sentences of a small vocabulary, in which words may be inserted and lost."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.acoustics.recogniser import SentenceSearch, Spliced
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.estimation.scoring import score
from speechbrain_asrperf.estimation.splicing import Splicer
from speechbrain_asrperf.estimation.weakest import NOTHING, Fates
from speechbrain_asrperf.language.dense import DenseTrigram, dense_trigram
from speechbrain_asrperf.language.lexicon import Pronunciation
from speechbrain_asrperf.language.task import Task

SENTENCES_SEARCHED = "rehearsed_sentence_errors"
MOST_WORDS = 500
"""In the language model."""
_WORDS_SPOKEN, _LONGEST_SENTENCE = 1000, 40
PrepareSearch = Callable[[DenseTrigram, Sequence[Sequence[Spliced]], np.ndarray], SentenceSearch]


class SentenceRehearsal:
    """A sample of a task's sentences, spliced from a probe, and the search that recognises them.

    Parameters
    ----------
    ways
        By word number, the pronunciations that can be spliced. Other words are left out.
    """

    def __init__(
        self,
        splicer: Splicer,
        task: Task,
        vocabulary: Vocabulary,
        ways: dict[int, list[Pronunciation]],
        seed: int,
        prepare: PrepareSearch,
    ) -> None:
        generator = np.random.default_rng(seed)
        numbers = [number for number, variants in enumerate(vocabulary.variants) if variants]
        entry_of = {number: entry for entry, number in enumerate(numbers)}
        spoken = []
        for words in _drawn(task, [word for word in ways if ways[word]], generator):
            sounds = [ways[word][generator.integers(len(ways[word]))] for word in words]
            first, *parts, last = splicer.splice(sum(sounds, ()), True, generator)
            edges = pairwise(np.cumsum([0, *map(len, sounds)]))
            sentence = [
                Spliced(entry_of[word], phones, [first[:0], *parts[start:stop], last[:0]])
                for word, phones, (start, stop) in zip(words, sounds, edges, strict=True)
            ]
            sentence[0].parts[0], sentence[-1].parts[-1] = first, last
            spoken.append(sentence)
        self._said = [[word.entry for word in sentence] for sentence in spoken]
        self._numbers = np.array([*numbers, NOTHING])
        trigram = dense_trigram(task.model, numbers, self._said)
        self._search = prepare(trigram, spoken, splicer.contexts)

    def __call__(self, features: torch.Tensor) -> tuple[float, Fates]:
        """Return the word error rate, as a share of up to 1, and each word's fate."""
        heard = self._search(features)
        errors = min(1 - score(self._said, heard, isolated=False).accuracy / 100, 1)
        said, instead = self._said, map(in_place_of, self._said, heard, strict=True)
        return errors, Fates.of(*(self._numbers[[*chain(*x)]] for x in (said, instead)))


def in_place_of[T](said: Sequence[T], heard: Sequence[T], lost: Any = NOTHING) -> list[T]:
    """Return what is heard in the place of each word of a sentence."""
    found = list(said)
    for edit in Levenshtein.editops(said, heard):
        if edit.tag != "insert":
            found[edit.src_pos] = heard[edit.dest_pos] if edit.tag == "replace" else lost
    return found


def _drawn(task: Task, words: list[int], generator: np.random.Generator) -> Iterator[list[int]]:
    """Draw sentences, or pieces of long ones, with only their `words`. A short text repeats."""
    kept = np.isin(task.numbers, words)
    numbers, edges = task.numbers[kept], kept.cumsum()[~task.is_word].tolist()
    pieces = [
        (first, min(first + _LONGEST_SENTENCE, stop))
        for start, stop in pairwise([0, *edges])
        for first in range(start, stop, _LONGEST_SENTENCE)
    ]
    count = 0
    for start, stop in np.resize(generator.permutation(pieces), (_WORDS_SPOKEN, 2)):
        yield numbers[start:stop].tolist()
        if (count := count + stop - start) >= _WORDS_SPOKEN:
            return
