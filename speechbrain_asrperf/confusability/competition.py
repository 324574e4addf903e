"""Weighing a spoken word against all that it could be heard as: Σ_x c(w, x)·p(x|h)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import torch

from speechbrain_asrperf.language.binary import BinaryModel
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.simd import in_threads

COMPILED_DEVICES: tuple[str, ...] = ("cpu",)
SHORTLIST = 100
"""How many competitors of each word a binary model is asked about."""


@dataclass(frozen=True)
class Outcome:
    """What becomes of some spoken words.

    Attributes
    ----------
    right
        The probability that each token is heard right, in the order that they were given.
    rivals, chances
        ``(spoken words, top)``: the likeliest other words, and the probability of hearing each.
    """

    right: np.ndarray
    rivals: np.ndarray
    chances: np.ndarray


class _Histories(NamedTuple):
    """For each token and length of history: its back-off weight, and where its successors lie."""

    backoff: np.ndarray
    first: np.ndarray
    last: np.ndarray
    successors: np.ndarray
    corrections: np.ndarray


class _Tokens(NamedTuple):
    word: np.ndarray
    probability: np.ndarray
    weight: np.ndarray


class Competition:
    """The sum for every token of a task: exact under back-off, shortlisted for a binary model.

    Parameters
    ----------
    smoothing
        The floor ε that is added to the sum. It stands for every other way to explain the sound.
    """

    def __init__(self, task: Task, smoothing: float) -> None:
        self._smoothing, model = smoothing, task.model
        self._tokens = _Tokens(task.numbers, np.exp(task.log_probs), task.weights)
        self._moved: dict[torch.device, list[torch.Tensor]] = {}
        if isinstance(model, BackoffModel):
            self._binary = None
            self._unigrams = np.exp(model.levels[0].log_prob)
            self._histories = _locate(model, model.windows(task.sentences))
        else:
            self._binary = model, model.histories(task.sentences)
            self._unigrams = np.exp(model.after((), range(len(model.words))))
            self._roots = np.sqrt(self._unigrams)

    def __call__(self, c: torch.Tensor, tokens: Sequence[np.ndarray], top: int = 0) -> Outcome:
        """Judge the rows of `c` ``(spoken, vocabulary)``; ``tokens[row]`` are a row's tokens."""
        starts, flat = np.cumsum([0, *map(len, tokens)]), np.concatenate(tokens)
        shape = len(c), min(top, c.shape[1])
        if self._binary is None and c.device.type not in COMPILED_DEVICES:
            return self._sum_in_torch(c, np.diff(starts), flat, shape[1])
        out = np.empty(len(flat)), np.zeros(shape, np.int64), np.zeros(shape)
        if self._binary is None:
            # As one run of memory, so that the function is compiled once, with or without gaps.
            run = c.as_strided([(len(c) - 1) * c.stride(0) + c.shape[1]], [1]).numpy()
            known = run, c.stride(0), starts, flat, self._tokens, self._unigrams, self._histories
            in_threads(
                lambda rows: _sum_exactly(rows, *known, self._smoothing, *out), np.arange(len(c))
            )
        else:
            for row, some in enumerate(tokens):
                right = out[0][starts[row] : starts[row + 1]]
                heard = self._sum_shortlist(*self._binary, c[row].numpy(force=True), some, right)
                _keep_best(heard, self._tokens.word[some[0]], out[1][row], out[2][row])
        return Outcome(*out)

    def _sum_in_torch(
        self, c: torch.Tensor, counts: np.ndarray, chosen: np.ndarray, top: int
    ) -> Outcome:
        """As `_sum_exactly`, on the device of `c`."""
        if c.device not in self._moved:
            arrays = *self._tokens, *self._histories, self._unigrams
            self._moved[c.device] = [torch.as_tensor(x, device=c.device) for x in arrays]
        *by_token, successors, corrections, unigrams = self._moved[c.device]
        word, own, weight, backoff, first, last = (x[chosen] for x in by_token)
        row = torch.repeat_interleave(torch.as_tensor(counts, device=c.device))
        total, orders = (c.double() @ unigrams)[row], []
        for order in range(backoff.shape[1]):
            # A word that is said twice after one history is summed once.
            spans = torch.stack([row, first[:, order], last[:, order]], 1)
            spans, span_of_token = spans.unique(dim=0, return_inverse=True)
            sizes = spans[:, 2] - spans[:, 1]
            span = torch.repeat_interleave(sizes)
            gram = torch.arange(len(span), device=c.device) + (spans[:, 2] - sizes.cumsum(0))[span]
            cells = spans[span, 0], successors[gram].long()
            sums = total.new_zeros(len(spans)).index_add_(0, span, c[cells] * corrections[gram])
            total = total * backoff[:, order] + sums[span_of_token]
            orders.append((span_of_token, span, cells, corrections[gram], backoff[:, order]))
        total = total.maximum(own) + self._smoothing

        heard, by_row = total.new_zeros(c.shape), total.new_zeros(len(c))
        if top:
            share = weight / total / by_row.index_add(0, row, weight.double())[row]
            for span_of_token, span, cells, correction, backed_off in reversed(orders):
                shares = torch.zeros_like(share).index_add_(0, span_of_token, share)
                heard.index_put_(cells, shares[span] * correction, accumulate=True)
                share = share * backed_off
            heard = heard.addr_(by_row.index_add(0, row, share), unigrams).mul_(c)
            heard[row, word] = 0
        chances, rivals = heard.topk(top)
        return Outcome(*(x.numpy(force=True) for x in (own / total, rivals, chances)))

    def _sum_shortlist(
        self,
        model: BinaryModel,
        histories: list,
        c: np.ndarray,
        tokens: np.ndarray,
        right: np.ndarray,
    ) -> np.ndarray:
        """Query the strongest competitors, and let the rest count at their unigram probability."""
        word, probability, weight = (x[tokens] for x in self._tokens)
        # The root favours close words over common ones, since context can make a rare word likely.
        rivals, strengths = np.zeros(SHORTLIST - 1, np.int64), np.zeros(SHORTLIST - 1)
        _keep_best(c * self._roots, word[0], rivals, strengths)
        shortlist = np.append(rivals[strengths > 0], word[0])
        heard = c * self._unigrams
        heard[shortlist] = 0
        asked = dict.fromkeys(histories[token] for token in tokens)
        answers = {history: np.exp(model.after(history, shortlist.tolist())) for history in asked}
        near = c[shortlist] * np.array([answers[histories[token]] for token in tokens])
        totals = np.maximum(near.sum(1) + heard.sum(), probability) + self._smoothing
        right[:] = probability / totals
        share = weight / totals / weight.sum()
        heard *= share.sum()
        heard[shortlist] = share @ near
        return heard


def _locate(model: BackoffModel, windows: np.ndarray) -> _Histories:
    shape, size = (len(windows), model.order - 1), len(model.words)
    backoff, (first, last), before = np.ones(shape), np.zeros((2, *shape), np.int64), 0
    for at, level in enumerate(model.levels[1:]):
        context = model.find(windows[:, -2 - at : -1])
        backoff[context >= 0, at] = np.exp(model.levels[at].backoff[context[context >= 0]])
        first[:, at] = before + np.searchsorted(level.key, context * size)
        last[:, at] = before + np.searchsorted(level.key, (context + 1) * size)
        before += len(level.key)
    successors = [np.empty(0, np.int32), *(level.key % size for level in model.levels[1:])]
    corrections = np.concatenate([np.empty(0), *model.corrections])
    return _Histories(backoff, first, last, np.concatenate(successors, dtype=np.int32), corrections)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _sum_exactly(
    rows: np.ndarray,
    c: np.ndarray,
    stride: int,
    starts: np.ndarray,
    chosen: np.ndarray,
    tokens: _Tokens,
    unigrams: np.ndarray,
    histories: _Histories,
    smoothing: float,
    right: np.ndarray,
    rivals: np.ndarray,
    chances: np.ndarray,
) -> None:
    """A history's sum is the shorter history's, backed off, and corrected for its successors."""
    backoff, first, last, successors, corrections = histories
    heard = np.empty(len(unigrams))
    for row in rows:
        confusion, unigram_sum = c[row * stride :], 0.0
        for word in range(len(unigrams)):
            unigram_sum += confusion[word] * unigrams[word]
        sums = {(0, 0): 0.0}
        for at in range(starts[row], starts[row + 1]):
            token, total = chosen[at], unigram_sum
            for order in range(backoff.shape[1]):
                total *= backoff[token, order]
                span = first[token, order], last[token, order]
                if span not in sums:  # A word often follows one history many times.
                    part = 0.0
                    for gram in range(np.uint64(span[0]), np.uint64(span[1])):
                        part += confusion[np.uint32(successors[gram])] * corrections[gram]
                    sums[span] = part
                total += sums[span]
            own = tokens.probability[token]
            right[at] = own / (max(total, own) + smoothing)
        if not rivals.shape[1]:
            continue

        # The same recursion, from the top down, averages p(x|h) / total over the word's tokens.
        heard[:], unigram_share, weight = 0.0, 0.0, 0.0
        for at in range(starts[row], starts[row + 1]):
            token = chosen[at]
            weight += tokens.weight[token]
            share = tokens.weight[token] * right[at] / tokens.probability[token]
            for order in range(backoff.shape[1] - 1, -1, -1):
                for gram in range(first[token, order], last[token, order]):
                    heard[successors[gram]] += share * corrections[gram]
                share *= backoff[token, order]
            unigram_share += share
        for word in range(len(unigrams)):
            heard[word] = (heard[word] + unigram_share * unigrams[word]) * confusion[word]
        _keep_best(heard, tokens.word[chosen[starts[row]]], rivals[row], chances[row])
        for rank in range(chances.shape[1]):
            chances[row, rank] /= weight


@numba.njit(cache=True, nogil=True)
def _keep_best(values: np.ndarray, but: int, positions: np.ndarray, best: np.ndarray) -> None:
    """Fill `best`, which starts as zeros, with the largest values but one, largest first."""
    least = 0.0 if len(best) else np.inf
    for position in range(len(values)):
        if values[position] > least and position != but:
            rank = len(best) - 1
            while rank and best[rank - 1] < values[position]:
                best[rank], positions[rank] = best[rank - 1], positions[rank - 1]
                rank -= 1
            best[rank], positions[rank] = values[position], position
            least = best[-1]
