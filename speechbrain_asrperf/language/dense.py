"""A language model of few words, written out in full for a search to look up."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.language.task import LanguageModel
from speechbrain_asrperf.language.text import END, START


class DenseTrigram(NamedTuple):
    """The number after the last of `words` stands for the start and the end of a sentence."""

    words: list[str]
    log_probs: np.ndarray
    """Those of all words, after each history. The first histories are the single words."""
    histories: np.ndarray
    """For each two words, the row of `log_probs` that follows them."""


def dense_trigram(
    model: LanguageModel, numbers: Sequence[int], sentences: Sequence[Sequence[int]]
) -> DenseTrigram:
    """Write out the words that have `numbers`. `sentences` are positions among those.

    Only pairs of words from `sentences` are histories. After others, the bigram stands in.
    """
    edge = len(numbers)
    pairs = sorted({x for words in sentences if model.order > 2 for x in pairwise([edge, *words])})
    histories = np.tile(np.arange(edge + 1), (edge + 1, 1))
    for row, pair in enumerate(pairs, edge + 1):
        histories[pair] = row
    earlier = np.array([*numbers, model.index.get(START, -1), -1])
    before = earlier[[*((-1, word) for word in range(edge + 1)), *pairs],]
    ends = [model.index[END]] if END in model.index else []
    after = np.array([*numbers, *ends])
    grams = np.column_stack([before.repeat(len(after), 0), np.tile(after, len(before))])
    log_probs = np.zeros((len(before), edge + 1), np.float32)
    log_probs[:, : len(after)] = model.score(grams).reshape(len(before), -1)
    return DenseTrigram([model.words[number] for number in numbers], log_probs, histories)
