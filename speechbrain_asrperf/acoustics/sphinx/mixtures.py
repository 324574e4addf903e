"""Scoring frames under a Sphinx model's senones, as pocketsphinx does."""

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
    log_near_one,
    maximum,
    minimum,
    splat,
    store,
    with_last_byte,
)

_NUMBER_BITS = 255
_TIED_FLOOR = 96 * SCORE_UNIT  # How far below the best it lets a shared density fall.
_NEVER = np.float32(-1e30)
_ROOT_HALF_BITS, _LN_2 = int(np.float32(0.5**0.5).view(np.int32)), np.float32(np.log(2))


def dynamic_features(cepstra: np.ndarray) -> np.ndarray:
    """Return Sphinx's ``1s_c_d_dd``: cepstra less their mean, with two orders of differences."""
    sounding = cepstra[cepstra[:, 0] >= 0]
    c = np.pad(cepstra - (sounding if len(sounding) else cepstra).mean(0), ((3, 3), (0, 0)), "edge")
    return np.hstack([c[3:-3], c[5:-1] - c[1:-5], (c[6:] - c[2:-4]) - (c[4:-2] - c[:-6])])


class Mixtures:
    """The output densities of a model's states, or of some triphones' senones.

    Parameters
    ----------
    senones, states
        The senones of a tied model, with the base phones' states that they refine, in their order.
    """

    def __init__(
        self,
        parameters: Parameters,
        senones: np.ndarray | None = None,
        states: np.ndarray | None = None,
    ) -> None:
        self._parameters, self._floor = parameters, _TIED_FLOOR if parameters.tied else 1e30
        if senones is None:
            senones = states = np.arange(len(parameters.codebooks))
        books = parameters.codebooks[states]
        sizes = np.bincount(books, minlength=len(parameters.means[0]))
        # Each codebook's senones fill whole vectors.
        self._bounds = np.cumsum([0, *-(-sizes // LANES)])
        ranks = np.arange(len(books)) - books.searchsorted(books)
        self._places = (self._bounds[books] * LANES + ranks).astype(np.uint32)
        padded = np.zeros(self._bounds[-1] * LANES, np.int64)
        padded[self._places] = senones
        self._weights = np.ascontiguousarray(parameters.weights[:, padded].transpose(0, 2, 1))
        self._terms = []  # A log-density is linear in x², x and 1.
        for means, variances in zip(parameters.means, parameters.variances, strict=True):
            constant = (means**2 / variances + np.log(variances)).sum(-1, keepdims=True)
            terms = np.concatenate([-0.5 / variances, means / variances, -0.5 * constant], -1)
            terms = np.pad(terms, ((0, 0), (0, -terms.shape[1] % 4), (0, 0)))  # They go in fours.
            terms[:, means.shape[1] :, -1] = _NEVER
            self._terms.append(terms.astype(np.float32))

    def __call__(self, features: np.ndarray) -> torch.Tensor:
        """Return log-likelihoods ``(frames, senones)``, up to a constant for each frame."""
        p, frames = self._parameters, np.pad(features, ((0, -len(features) % LANES), (0, 0)))
        blocks = frames.astype(np.float32).reshape(-1, LANES, frames.shape[1]).transpose(0, 2, 1)
        streams = np.split(blocks, np.cumsum([m.shape[-1] for m in p.means])[:-1], 1)
        if streams[-1].shape[1] != p.means[-1].shape[-1]:
            raise InputError("the Sphinx model's means do not fit the features of its feat.params")
        powers = tuple(np.ascontiguousarray(np.hstack([x * x, x])) for x in streams)
        scores = np.empty((len(frames), len(self._places)), np.float32)
        model = (
            tuple(self._terms),
            self._weights,
            self._bounds,
            self._places,
            np.float32(self._floor),
        )
        in_threads(lambda share: _score(powers, share, *model, scores), np.arange(len(blocks)))
        return torch.from_numpy(scores[: len(features)])

    def draw(self, count: int) -> tuple[np.ndarray, torch.Tensor]:
        """Return `count` frames from each state's own density, always the same, with the states."""
        p, generator = self._parameters, np.random.default_rng(0)
        states = np.repeat(np.arange(len(p.codebooks)), count)
        streams = []
        own = p.weights[:, : len(p.codebooks)]
        for means, variances, weights in zip(p.means, p.variances, own, strict=True):
            # Even quantiles, shuffled, give each density its fair share of a small sample.
            quantiles = generator.permutation((np.arange(count) + 0.5) / count)
            chosen = [np.searchsorted(row.cumsum(), quantiles * row.sum()) for row in weights]
            at = p.codebooks[states], np.concatenate(chosen)
            streams.append(generator.normal(means[at], np.sqrt(variances[at])))
        return np.hstack(streams), torch.from_numpy(states)


@compiled
def _score(
    powers: tuple[np.ndarray, ...],
    blocks: np.ndarray,
    terms: tuple[np.ndarray, ...],
    weights: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
) -> None:
    """Write the scores of the numbered blocks, which have a frame in each lane."""
    streams, books = len(powers), len(terms[0])
    best = allocate(streams * books * 4, np.float32).reshape(streams, -1)
    for block in blocks:
        for stream in range(streams):
            x = allocate(powers[stream].shape[1], np.float32)
            x[:] = powers[stream][block].ravel()
            _four_best(x, terms[stream], best[stream])
        ranked = best.reshape(streams, books, 4, LANES)
        _mix(ranked, weights, bounds, places, floor, out[block * LANES : (block + 1) * LANES])


@compiled
def _four_best(x: np.ndarray, terms: np.ndarray, best: np.ndarray) -> None:
    """Find the four densities that pocketsphinx keeps of each codebook.

    Each carries its number in its last byte, so that the sort needs no branch.
    """
    books, size, width = terms.shape
    densities = allocate(size, np.float32)
    for book in range(books):
        for at in range(0, size, 4):  # With fewer sums at once, each would wait for itself.
            own = terms[book, at : at + 4]
            a, b = splat(own[0, width - 1]), splat(own[1, width - 1])
            c, d = splat(own[2, width - 1]), splat(own[3, width - 1])
            for term in range(width - 1):
                power = load(x, term)
                a, b = a + power * splat(own[0, term]), b + power * splat(own[1, term])
                c, d = c + power * splat(own[2, term]), d + power * splat(own[3, term])
            store(densities, at, with_last_byte(a, at))
            store(densities, at + 1, with_last_byte(b, at + 1))
            store(densities, at + 2, with_last_byte(c, at + 2))
            store(densities, at + 3, with_last_byte(d, at + 3))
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
def _mix(
    best: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
) -> None:
    """Weigh the best densities. The senones of codebook k are in the vectors from ``bounds[k]``."""
    numbers, (streams, size, _), vectors = best.view(np.int32), weights.shape, bounds[-1]
    products, logs = allocate(vectors, np.float32), allocate(vectors, np.float32)
    bits, kept = products.view(np.int32), min(4, size)
    shares, rows = np.zeros(4, np.float32), np.zeros(4, np.int64)
    for frame in range(len(out)):
        products[:], logs[:] = 1, 0
        for stream in range(streams):
            top = best[stream, :, 0, frame].max()
            for book in range(len(bounds) - 1):
                if bounds[book] == bounds[book + 1]:
                    continue
                lead = max(best[stream, book, 0, frame] - top, -floor)
                for rank in range(kept):
                    gap = max(best[stream, book, rank, frame] - top, -floor) - lead
                    shares[rank] = np.exp(gap) if gap else 1
                    density = numbers[stream, book, rank, frame] & _NUMBER_BITS
                    rows[rank] = (stream * size + density) * vectors
                for at in range(bounds[book], bounds[book + 1]):
                    total = load(weights, rows[0] + at)
                    for rank in range(1, 4):
                        total = total + load(weights, rows[rank] + at) * splat(shares[rank])
                    store(products, at, load(products, at) * total)
                    store(logs, at, load(logs, at) + splat(lead))
        for at in range(len(logs)):
            exponent = np.int32(np.int32(bits[at] - _ROOT_HALF_BITS) >> 23)
            mantissa = np.int32(bits[at] - (exponent << 23)).view(np.float32)
            logs[at] += log_near_one(mantissa) + np.float32(exponent) * _LN_2
        for at in range(len(places)):
            out[frame, at] = logs[places[at]]
