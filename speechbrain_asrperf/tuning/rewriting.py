"""New back-off models from old: over more words, mixed, and with a weight on each word."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from speechbrain_asrperf.language.arpa import LOG_ZERO
from speechbrain_asrperf.language.ngram import BackoffModel, Grams
from speechbrain_asrperf.language.text import START

_NOTHING_LEFT = 1e-7


def widened(
    model: BackoffModel, words: Sequence[str], added: Mapping[str, float] | None = None
) -> BackoffModel:
    """Return `model` over `words`, which include its own. New ones have p = 0 unless `added`."""
    index = {word: number for number, word in enumerate(words)}
    numbers = np.array([index[word] for word in model.words])
    log_prob = np.array([(added or {}).get(word, LOG_ZERO) for word in words])
    backoff = np.zeros(len(words))
    log_prob[numbers], backoff[numbers] = model.levels[0].log_prob, model.levels[0].backoff
    higher = [
        Grams(numbers[model.grams(order)], level.log_prob, level.backoff)
        for order, level in enumerate(model.levels[1:], 2)
    ]
    return BackoffModel(words, [Grams(np.arange(len(words))[:, None], log_prob, backoff), *higher])


def mixed(models: Sequence[BackoffModel], weights: np.ndarray) -> BackoffModel:
    """Interpolate models of one vocabulary, exactly on every n-gram that any of them lists."""
    if len(models) == 1:
        return Reweighter(models[0]).model(np.zeros(len(models[0].words)))
    listed = []
    for order in range(1, max(model.order for model in models) + 1):
        grams = np.vstack([model.grams(order) for model in models if model.order >= order])
        listed.append(Grams(grams, *np.zeros((2, len(grams)))))
    union = BackoffModel(models[0].words, listed)
    for order, level in enumerate(union.levels, 1):
        grams = union.grams(order)
        probability = sum(w * np.exp(m.score(grams)) for m, w in zip(models, weights, strict=True))
        level.log_prob[:] = np.log(probability).clip(min=LOG_ZERO)
        if order > 1:
            below = union.levels[order - 2]
            left, left_below = (
                1 - np.bincount(level.key // len(union.words), x, len(below.key))
                for x in (probability, np.exp(union.score(grams[:, 1:])))
            )
            ratio = left.clip(min=_NOTHING_LEFT) / left_below.clip(min=_NOTHING_LEFT)
            below.backoff[:] = np.where(left_below > _NOTHING_LEFT, np.log(ratio), 0)
    return Reweighter(union).model(np.zeros(len(union.words)))


class Reweighter:
    """Multiplies each word's probability by a weight after every history, and normalises again.

    The result is a back-off model with the same n-grams. The sentence start is never predicted.
    """

    def __init__(self, model: BackoffModel) -> None:
        self._model, size = model, len(model.words)
        self._predicted = torch.tensor([word != START for word in model.words])
        self._unigrams = torch.from_numpy(np.exp(model.levels[0].log_prob)) * self._predicted
        self._orders = []
        for order, (level, corrections) in enumerate(
            zip(model.levels[1:], model.corrections, strict=True), 1
        ):
            history, word = np.divmod(level.key, size)
            shorter = model.find(model.grams(order)[:, 1:])
            backoff = np.exp(model.levels[order - 1].backoff)
            corrections = corrections * self._predicted.numpy()[word]
            arrays = shorter, backoff, history, word, corrections
            self._orders.append([torch.from_numpy(x) for x in arrays])

    def sums(self, values: torch.Tensor) -> list[torch.Tensor]:
        """Return Σₓ p(x|h)·values[x] for the histories h of each length, from 0. Differentiable."""
        sums = [(self._unigrams @ values)[None]]
        for shorter, backoff, history, word, corrections in self._orders:
            backed_off = backoff * sums[-1].index_select(0, shorter)
            sums.append(
                backed_off.index_add(0, history, corrections * values.index_select(0, word))
            )
        return sums

    def places(self, windows: np.ndarray) -> torch.Tensor:
        """Return where each window's longest known history lies, in the joined `sums`."""
        places, before = np.zeros(len(windows), np.int64), 1
        for length, level in enumerate(self._model.levels[:-1], 1):
            found = self._model.find(windows[:, -1 - length : -1])
            places[found >= 0] = before + found[found >= 0]
            before += len(level.key)
        return torch.from_numpy(places)

    def model(self, log_weights: np.ndarray) -> BackoffModel:
        """Return the normalised model with these natural-log weights."""
        old, size = self._model, len(log_weights)
        totals = [
            x.clamp(min=1e-300).log().numpy() for x in self.sums(torch.tensor(log_weights).exp())
        ]
        log_weights = np.where(self._predicted, log_weights, -np.inf)
        grams = []
        for order, level in enumerate(old.levels, 1):
            history, word = np.divmod(level.key, size)
            log_prob = level.log_prob + log_weights[word] - totals[order - 1][history]
            backoff = np.zeros(len(word))
            if order < old.order:
                shorter = self._orders[order - 1][0].numpy()
                backoff = level.backoff + totals[order - 1][shorter] - totals[order]
            grams.append(Grams(old.grams(order), log_prob.clip(LOG_ZERO, 0), backoff))
        return BackoffModel(old.words, grams)
