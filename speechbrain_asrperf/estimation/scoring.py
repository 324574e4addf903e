"""Counting a recogniser's errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.errors import note
from speechbrain_asrperf.language.ngram import Sentences


@dataclass(frozen=True)
class Score:
    """Word accuracy, 100·(hits − insertions)/words, with its standard error in points."""

    accuracy: float
    standard_error: float
    words: int


def count_errors(said: Sequence, heard: Sequence, isolated: bool) -> tuple[int, int]:
    """Return the errors and the words of an utterance. An entry of a list counts as one word."""
    if isolated:
        return int(list(said) != list(heard)), 1
    return Levenshtein.distance(said, heard), len(said)


def score(said: Sequence[Sequence], heard: Sequence[Sequence], isolated: bool) -> Score:
    """Pool the errors of all utterances. The standard error takes utterances as the samples."""
    errors, words = np.array(
        [count_errors(*pair, isolated) for pair in zip(said, heard, strict=True)]
    ).T
    rate = errors.sum() / words.sum()
    spread = np.sqrt(((errors - rate * words) ** 2).sum() * len(words) / max(len(words) - 1, 1))
    return Score(float(100 * (1 - rate)), float(100 * spread / words.sum()), int(words.sum()))


def report_mismatch(said: Sentences, heard: Sentences) -> None:
    """Name the likely cause if the hypotheses are written unlike the transcripts."""
    expected = {word for words in said for word in words}
    words = [word for words in heard for word in words]
    if 5 * sum(word in expected for word in words) >= len(words):
        return
    lower = {word.lower() for word in expected}
    if 2 * sum(word.lower() in lower for word in words) > len(words):
        note("The hypotheses and the transcripts differ in case: drop --keep-case.")
    elif 2 * sum(len(word) == 1 or word.startswith("▁") for word in words) > len(words):
        note("The hypotheses seem to be letters or word pieces, but the transcripts are words.")
