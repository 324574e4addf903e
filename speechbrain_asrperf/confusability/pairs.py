"""Exact ξ of chosen pairs, which share nothing. The recurrence is the CPU kernel's."""

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability import layout, reference
from speechbrain_asrperf.confusability.chains import Pronunciations, string_chains
from speechbrain_asrperf.confusability.kernel import WHOLE_START, Spoken, shifted_log
from speechbrain_asrperf.simd import compiled, in_threads


@torch.no_grad()
def log_xi_of_pairs(model: PhoneModel, words: Pronunciations, partners: np.ndarray) -> np.ndarray:
    """Return log ξ of each word, spoken, under the words numbered in its row of `partners`."""
    model = model.to("cpu")
    chains = string_chains(model, words)
    laid, weights = layout.lay_out_spoken(chains), layout.loop_weights(model).numpy()
    out = np.empty(partners.shape)
    in_threads(lambda rows: _solve(weights, laid, rows, partners, out), np.arange(len(partners)))
    rows, ranks = (~np.isfinite(out)).nonzero()
    if len(rows):
        pending = torch.from_numpy(rows), torch.from_numpy(partners[rows, ranks]).long()
        out[rows, ranks] = reference.log_xi(model, chains, chains, *pending).numpy()
    return out


@compiled
def _solve(
    weights: np.ndarray, words: Spoken, spoken: np.ndarray, partners: np.ndarray, out: np.ndarray
) -> None:
    states, skips, lengths, offsets = words
    columns = np.empty((2, states.shape[1]))
    for word in spoken:
        rows = lengths[word]
        for rank, heard in enumerate(partners[word]):
            columns[:, :rows] = 0
            for depth in range(lengths[heard]):
                state, skip, new = np.uint32(states[heard, depth]), skips[heard, depth], depth & 1
                two_above, above, value = 0.0, 0.0 if depth else WHOLE_START, 0.0
                for row in range(rows):
                    left = columns[np.uint8(1 - new), row] + skip * columns[new, row]
                    weight = weights[np.uint32(states[word, row]), state]
                    inflow = left + skips[word, row] * two_above
                    columns[new, row] = value = weight * above + weight * inflow
                    two_above, above = above, weight * above + (weight * inflow + left)
            out[word, rank] = shifted_log(value) + offsets[word] + offsets[heard]
