"""Scoring frames under a Sphinx model's context-independent states, as pocketsphinx does."""

import numpy as np
import torch

from speechbrain_asrperf.acoustics.sphinx.parameters import SCORE_UNIT, Parameters
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.simd import (
    LANES,
    allocate,
    compiled,
    in_threads,
    load,
    maximum,
    minimum,
    splat,
    store,
    with_last_byte,
)

_NUMBER_BITS = 255
_TIED_FLOOR = 96 * SCORE_UNIT  # How far below the best it lets a shared density fall.
_NEVER = np.float32(-1e30)


def dynamic_features(cepstra: np.ndarray) -> np.ndarray:
    """Return Sphinx's ``1s_c_d_dd``: cepstra less their mean, with two orders of differences."""
    sounding = cepstra[cepstra[:, 0] >= 0]
    c = np.pad(cepstra - (sounding if len(sounding) else cepstra).mean(0), ((3, 3), (0, 0)), "edge")
    return np.hstack([c[3:-3], c[5:-1] - c[1:-5], (c[6:] - c[2:-4]) - (c[4:-2] - c[:-6])])


class Mixtures:
    """The output densities of a model."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        shared = len(parameters.means[0]) < len(parameters.codebooks)
        self._floor = _TIED_FLOOR if shared else 1e30
        self._terms = []  # A log-density is linear in x², x and 1.
        for means, variances in zip(parameters.means, parameters.variances, strict=True):
            constant = (means**2 / variances + np.log(variances)).sum(-1, keepdims=True)
            terms = np.concatenate([-0.5 / variances, means / variances, -0.5 * constant], -1)
            terms = np.pad(terms, ((0, 0), (0, terms.shape[1] % 2), (0, 0)))  # They go in twos.
            terms[:, means.shape[1] :, -1] = _NEVER
            self._terms.append(terms.astype(np.float32))

    def __call__(self, features: np.ndarray) -> torch.Tensor:
        """Return log-likelihoods ``(frames, states)``, up to a constant for each frame."""
        p, frames = self._parameters, np.pad(features, ((0, -len(features) % LANES), (0, 0)))
        blocks = frames.astype(np.float32).reshape(-1, LANES, frames.shape[1]).transpose(0, 2, 1)
        streams = np.split(blocks, np.cumsum([m.shape[-1] for m in p.means])[:-1], 1)
        if streams[-1].shape[1] != p.means[-1].shape[-1]:
            raise InputError("the Sphinx model's means do not fit the features of its feat.params")
        powers = [np.ascontiguousarray(np.hstack([x * x, x])) for x in streams]
        scores = np.zeros((len(frames), len(p.codebooks)), np.float32)

        def work(share: np.ndarray) -> None:
            for x, terms, weights in zip(powers, self._terms, p.weights, strict=True):
                _score(x, share, terms, weights, p.codebooks, self._floor, scores)

        in_threads(work, np.arange(len(blocks)))
        return torch.from_numpy(scores[: len(features)])

    def draw(self, count: int) -> tuple[np.ndarray, torch.Tensor]:
        """Return `count` frames from each state's own density, always the same, with the states."""
        p, generator = self._parameters, np.random.default_rng(0)
        states = np.repeat(np.arange(len(p.codebooks)), count)
        streams = []
        for means, variances, weights in zip(p.means, p.variances, p.weights, strict=True):
            # Even quantiles, shuffled, give each density its fair share of a small sample.
            quantiles = generator.permutation((np.arange(count) + 0.5) / count)
            chosen = [np.searchsorted(row.cumsum(), quantiles * row.sum()) for row in weights]
            at = p.codebooks[states], np.concatenate(chosen)
            streams.append(generator.normal(means[at], np.sqrt(variances[at])))
        return np.hstack(streams), torch.from_numpy(states)


@compiled
def _score(
    powers: np.ndarray,
    blocks: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    codebooks: np.ndarray,
    floor: float,
    out: np.ndarray,
) -> None:
    """Add one stream's scores to `out`, for the numbered blocks, with a frame in each lane."""
    x, best = allocate(powers.shape[1], np.float32), allocate(4 * len(terms), np.float32)
    for block in blocks:
        x[:] = powers[block].ravel()
        _four_best(x, terms, best)
        ranked = best.reshape(len(terms), 4, LANES)
        _add_mixtures(ranked, weights, codebooks, floor, out[block * LANES : (block + 1) * LANES])


@compiled
def _four_best(x: np.ndarray, terms: np.ndarray, best: np.ndarray) -> None:
    """Find the four densities that pocketsphinx keeps of each codebook.

    Each carries its number in its last byte, so that the sort needs no branch.
    """
    books, size, width = terms.shape
    densities = allocate(size, np.float32)
    for book in range(books):
        for pair in range(size // 2):
            one, other = np.uint64(2 * pair), np.uint64(2 * pair + 1)
            a, b = splat(terms[book, one, width - 1]), splat(terms[book, other, width - 1])
            for term in range(width - 1):
                a = a + load(x, term) * splat(terms[book, one, term])
                b = b + load(x, term) * splat(terms[book, other, term])
            store(densities, one, with_last_byte(a, one))
            store(densities, other, with_last_byte(b, other))
        first = second = third = fourth = splat(_NEVER)
        for density in range(size):
            value = load(densities, density)
            fourth = maximum(fourth, minimum(third, value))
            third = maximum(third, minimum(second, value))
            second = maximum(second, minimum(first, value))
            first = maximum(first, value)
        store(best, 4 * book, first)
        store(best, 4 * book + 1, second)
        store(best, 4 * book + 2, third)
        store(best, 4 * book + 3, fourth)


@compiled
def _add_mixtures(
    best: np.ndarray, weights: np.ndarray, codebooks: np.ndarray, floor: float, out: np.ndarray
) -> None:
    numbers, kept = best.view(np.int32), min(4, weights.shape[1])
    lead, shares = np.empty(len(best), np.float32), np.ones((len(best), 4), np.float32)
    for frame in range(len(out)):
        top = best[:, 0, frame].max()
        for book in range(len(best)):
            lead[book] = max(best[book, 0, frame] - top, -floor)
            for rank in range(1, kept):
                gap = np.float32(max(best[book, rank, frame] - top, -floor)) - lead[book]
                shares[book, rank] = np.exp(gap) if gap else 1
        for state, book in enumerate(codebooks):
            total = np.float32(0)
            for rank in range(kept):
                total += (
                    weights[state, numbers[book, rank, frame] & _NUMBER_BITS] * shares[book, rank]
                )
            out[frame, state] += lead[book] + np.log(total)
