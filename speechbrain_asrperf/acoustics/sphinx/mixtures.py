"""Scoring frames under a Sphinx model's context-independent states, as pocketsphinx does."""

import numba
import numpy as np
import torch

from speechbrain_asrperf.acoustics.sphinx.parameters import SCORE_UNIT, Parameters

_NUMBER_BITS = 255
_TIED_FLOOR = 96 * SCORE_UNIT  # How far below the best it lets a shared density fall.
_FRAMES_AT_ONCE = 128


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
            self._terms.append(torch.from_numpy(terms).flatten(0, 1))

    def __call__(self, features: np.ndarray) -> torch.Tensor:
        """Return log-likelihoods ``(frames, states)``, up to a constant for each frame."""
        p = self._parameters
        scores = np.zeros((len(features), len(p.codebooks)), np.float32)
        streams = torch.from_numpy(features).float().split([m.shape[-1] for m in p.means], 1)
        for x, terms, weights in zip(streams, self._terms, p.weights, strict=True):
            powers = torch.cat([x * x, x, torch.ones(len(x), 1)], 1).T
            for first in range(0, len(x), _FRAMES_AT_ONCE):
                block = slice(first, first + _FRAMES_AT_ONCE)
                densities = (terms @ powers[:, block]).unflatten(0, (-1, weights.shape[1])).numpy()
                _add_mixtures(densities, weights, p.codebooks, self._floor, scores[block])
        return torch.from_numpy(scores)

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


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _four_best(densities: np.ndarray) -> np.ndarray:
    """Return the four values ``(codebooks, 4, frames)`` that pocketsphinx keeps of each codebook.

    Each carries its density's number in its last bits, so that the sort needs no branch.
    """
    books, size, frames = densities.shape
    best = np.full((books, 4, frames), -1e30, np.float32)
    for book in range(books):
        first, second, third, fourth = best[book, 0], best[book, 1], best[book, 2], best[book, 3]
        for density in range(size):
            bits = densities[book, density].view(np.int32)
            for frame in range(frames):
                value = np.int32(bits[frame] & ~_NUMBER_BITS | density).view(np.float32)
                a, b, c = first[frame], second[frame], third[frame]
                first[frame] = max(a, value)
                second[frame] = max(b, min(a, value))
                third[frame] = max(c, min(b, value))
                fourth[frame] = max(fourth[frame], min(c, value))
    return best


@numba.njit(cache=True, nogil=True)
def _add_mixtures(
    densities: np.ndarray, weights: np.ndarray, codebooks: np.ndarray, floor: float, out: np.ndarray
) -> None:
    best = _four_best(densities)
    numbers, kept = best.view(np.int32), min(4, densities.shape[1])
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
