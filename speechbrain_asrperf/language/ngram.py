"""A back-off n-gram model as sorted arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speechbrain_asrperf.language.text import END, START, UNKNOWN

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grams:
    """The n-grams of one order in any order: word numbers ``(count, n)``, and natural logs."""

    words: np.ndarray
    log_prob: np.ndarray
    backoff: np.ndarray


@dataclass(frozen=True)
class Level:
    """The n-grams of one order, sorted by ``key = context * vocabulary size + last word``.

    `context` is the position of the first n − 1 words in the level below, so the successors of a
    history lie side by side.
    """

    key: np.ndarray
    log_prob: np.ndarray
    backoff: np.ndarray


class BackoffModel:
    """An n-gram model that can list the successors of every history.

    Parameters
    ----------
    words
        The vocabulary. A word's number is its position.
    grams
        The n-grams of orders 1, 2, ... Each word has one unigram.
    spellings
        The words as the model's file has them, if that differs.
    """

    def __init__(
        self, words: Sequence[str], grams: Sequence[Grams], spellings: Sequence[str] = ()
    ) -> None:
        self.words, self.spellings = list(words), list(spellings or words)
        self.index = {word: number for number, word in enumerate(words)}
        self.levels: list[Level] = []
        pending = list(grams)
        while (order := len(self.levels)) < len(pending):
            new = pending[order]
            context = self.find(new.words[:, :-1])
            ending = self.find(new.words[:, 1:])
            missing = np.vstack([new.words[context < 0, :-1], new.words[ending < 0, 1:]])
            if len(missing):
                # Pruning can drop the start or the end of an n-gram that it keeps. Our table needs
                # the one and KenLM the other, so they are restored as backing off would give them.
                self.levels.pop()
                pending[order - 1] = self._extended(pending[order - 1], missing)
                continue
            key, first = np.unique(context * len(words) + new.words[:, -1], return_index=True)
            self.levels.append(Level(key, new.log_prob[first], new.backoff[first]))

    @classmethod
    def unigram(cls, probabilities: Mapping[str, float]) -> BackoffModel:
        """Return the model that draws each entry with its probability."""
        count = len(probabilities)
        log_prob = np.log(np.fromiter(probabilities.values(), float, count))
        grams = Grams(np.arange(count)[:, None], log_prob, np.zeros(count))
        return cls(list(probabilities), [grams])

    @property
    def order(self) -> int:
        return len(self.levels)

    def find(self, grams: np.ndarray) -> np.ndarray:
        """Return the position of each row of word numbers in its level, or −1."""
        position = (
            grams[:, 0].astype(np.int64) if grams.shape[1] else np.zeros(len(grams), np.int64)
        )
        for level, word in zip(self.levels[1:], grams.T[1:], strict=False):
            position = self._successor(level, position, word)
        return position

    def _successor(self, level: Level, context: np.ndarray, word: np.ndarray) -> np.ndarray:
        if not len(level.key):
            return np.full(len(word), -1)
        key = np.where((context >= 0) & (word >= 0), context * len(self.words) + word, -1)
        at = np.searchsorted(level.key, key).clip(max=len(level.key) - 1)
        return np.where(level.key[at] == key, at, -1)

    def grams(self, order: int) -> np.ndarray:
        """Return the word numbers ``(count, order)`` of a level."""
        context, word = np.divmod(self.levels[order - 1].key, len(self.words))
        if order == 1:
            return word[:, None]
        return np.column_stack([self.grams(order - 1)[context], word])

    def score(self, grams: np.ndarray) -> np.ndarray:
        """Return log p(last word | the words before it) for each row. −1 stands for no word."""
        log_prob = self.levels[0].log_prob[grams[:, -1]]
        for order in range(2, min(self.order, grams.shape[1]) + 1):
            context = self.find(grams[:, -order:-1])
            at = self._successor(self.levels[order - 1], context, grams[:, -1])
            log_prob[context >= 0] += self.levels[order - 2].backoff[context[context >= 0]]
            log_prob[at >= 0] = self.levels[order - 1].log_prob[at[at >= 0]]
        return log_prob

    def windows(self, sentences: Sentences) -> np.ndarray:
        """Return the n-gram ``(tokens, order)`` that ends at each word and each sentence end."""
        unknown = self.index.get(UNKNOWN, -1)
        opening = [*[-1] * (self.order - 1), self.index.get(START, -1)]
        numbers: list[int] = []
        ends: list[int] = []
        for sentence in sentences:
            numbers += opening
            ends += range(len(numbers), len(numbers) + len(sentence) + 1)
            numbers += [self.index.get(word, unknown) for word in (*sentence, END)]
        return np.array(numbers)[np.array(ends)[:, None] + np.arange(1 - self.order, 1)]

    def log_probs(self, sentences: Sentences) -> np.ndarray:
        """Return the log-probability of each word and sentence end; arbitrary for unknown words."""
        return self.score(self.windows(sentences))

    @cached_property
    def corrections(self) -> list[np.ndarray]:
        """For orders 2 and up, each n-gram's probability less what backing off would give it."""
        corrections = []
        for order, level in enumerate(self.levels[1:], 2):
            backoff = self.levels[order - 2].backoff[level.key // len(self.words)]
            backed_off = backoff + self.score(self.grams(order)[:, 1:])
            corrections.append(np.exp(level.log_prob) - np.exp(backed_off))
        return corrections

    def _extended(self, grams: Grams, missing: np.ndarray) -> Grams:
        missing = np.unique(missing, axis=0)
        context = self.find(missing[:, :-1])
        log_prob = self.score(missing[:, 1:])
        log_prob[context >= 0] += self.levels[-1].backoff[context[context >= 0]]
        return Grams(
            np.concatenate([grams.words, missing]),
            np.concatenate([grams.log_prob, log_prob]),
            np.concatenate([grams.backoff, np.zeros(len(missing))]),
        )
