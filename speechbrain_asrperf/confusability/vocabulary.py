"""A task's words with their pronunciations, and the step from pronunciations back to words."""

import copy
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import END, START, UNKNOWN


class Vocabulary:
    """The words of a task's model that have a sound.

    Attributes
    ----------
    variants
        The pronunciations of each word of the model; none for a word that cannot be said.
    heard
        All pronunciations: the first of each word, then the others. A word without any has a
        stand-in, so that a word's number is its column.
    said
        The task's tokens that can be recognised, by word number.
    """

    def __init__(self, task: Task, lexicon: Lexicon) -> None:
        self.words, self.lexicon = task.model.words, lexicon
        if task.isolated:
            lexicon.require(self.words)
        self.variants = [self.pronounce(word) for word in self.words]
        counts = np.array([len(variants) for variants in self.variants])
        self._silent = torch.from_numpy(np.flatnonzero(counts == 0))
        self._owners = torch.from_numpy(np.repeat(np.arange(len(counts)), (counts - 1).clip(min=0)))
        stand_in = next((variants[0] for variants in self.variants if variants), ())
        self.heard = [variants[0] if variants else stand_in for variants in self.variants]
        self.heard += [variant for variants in self.variants for variant in variants[1:]]

        known = task.is_word & (task.numbers >= 0)
        mute = known & (counts[task.numbers] == 0)
        _report_mute(task, mute, all_of_them=bool((mute == known).all()))
        tokens = np.flatnonzero(known & ~mute)
        tokens = tokens[task.numbers[tokens].argsort(kind="stable")]
        words, firsts = np.unique(task.numbers[tokens], return_index=True)
        self.said = dict(zip(words.tolist(), np.split(tokens, firsts[1:]), strict=True))

    def pronounce(self, word: str) -> list[Pronunciation]:
        """Return the pronunciations of any token. The marks of a language model have none."""
        return [] if word in (START, END, UNKNOWN) else self.lexicon.pronounce(word)

    def between(self, blank: str) -> Vocabulary:
        """Return the same words, each with a CTC model's `blank` before and after it."""
        padded = copy.copy(self)
        padded.variants = [[(blank, *x, blank) for x in variants] for variants in self.variants]
        padded.heard = [(blank, *phones, blank) for phones in self.heard]
        return padded

    def by_word(self, scores: torch.Tensor) -> torch.Tensor:
        """Turn scores ``(rows, heard)``, which are overwritten, into each word's best."""
        count, device = len(self.words), scores.device
        best = scores[:, :count].index_fill_(1, self._silent.to(device), -torch.inf)
        owners = self._owners.to(device).expand(len(scores), -1)
        return best.scatter_reduce_(1, owners, scores[:, count:], "amax")

    def confusions(
        self, scores: torch.Tensor, spoken: Sequence[int], scale: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return c ``(rows, words)``, and the own words' scores, from log scores ``(rows, heard)``.

        A word scores as its best pronunciation. Each row is divided by the score of its own word,
        whose number is in `spoken`, and raised to the power `scale`. `scores` are overwritten.
        """
        own = self.by_word(scores).gather(1, torch.tensor(spoken, device=scores.device)[:, None])
        c = scores.sub_(own).mul_(scale).clamp_(-80, 60).exp_()  # Underflow is ten times slower.
        return torch.threshold_(c, math.exp(-79), 0)[:, : len(self.words)], own[:, 0]

    def homophones(self) -> list[list[str]]:
        """Return the groups of words that share a pronunciation with a word that is said."""
        sharers: dict[Pronunciation, list[str]] = {}
        for word, variants in zip(self.words, self.variants, strict=True):
            for variant in variants:
                sharers.setdefault(variant, []).append(word)
        groups = dict.fromkeys(tuple(words) for words in sharers.values() if len(words) > 1)
        said = {self.words[word] for word in self.said}
        return [list(group) for group in groups if said.intersection(group)]


def _report_mute(task: Task, mute: np.ndarray, all_of_them: bool) -> None:
    words = Counter(task.tokens[token] for token in np.flatnonzero(mute))
    message = (
        f"{task.share(mute):.3g}% of the text is known to the language model but has no "
        f"pronunciation: {listing([word for word, _ in words.most_common()])}."
    )
    if all_of_them or task.share(mute) > 50:
        message += " Is it in the recogniser's language and script, and in words, not word pieces?"
    if all_of_them:
        raise InputError(f"{message} Give pronunciations with --lexicon.")
    if words:
        note(f"{message} These words count as errors; give them with --lexicon.")
