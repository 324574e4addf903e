"""Scoring heard words against spoken frames.

This is the solver's recurrence for a spoken word whose states are frames that never loop, and whose
rows of κ are frame likelihoods. It keeps the best path, as a decoder does, and not the sum. That
can be done on logarithms, so float32 is enough.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability import layout
from speechbrain_asrperf.confusability.chains import NEVER, Pronunciations, string_chains
from speechbrain_asrperf.confusability.trie import Trie, build_trie
from speechbrain_asrperf.simd import (
    LANES,
    allocate,
    compiled,
    groups_by_length,
    in_threads,
    load,
    maximum,
    splat,
    store,
    transpose,
)

_NEVER = np.float32(NEVER)


class _Utterances(NamedTuple):
    frames: np.ndarray
    """Row numbers in the scores, for all utterances one after another."""
    starts: np.ndarray


class FrameScorer:
    """Heard words, prepared once for any number of utterances.

    Parameters
    ----------
    pause_states
        States that may take frames before and after the word. None: the word takes them all.
    """

    def __init__(
        self, model: PhoneModel, heard: Pronunciations, pause_states: Sequence[int]
    ) -> None:
        states, skips, lengths, offsets = layout.lay_out_spoken(string_chains(model, heard))
        self._stay = model.stay.flatten().float().log()
        if model.blank is not None:  # A CTC decoder has no transition probabilities.
            self._stay, offsets = torch.zeros_like(self._stay), 0 * offsets
        self._trie, self._order = build_trie(states, lengths, skips)
        self._offsets = offsets.astype(np.float32)
        self._pause_states = list(pause_states)

    def pauses(self, scores: torch.Tensor, utterances: Sequence[np.ndarray]) -> torch.Tensor:
        """Return the log-likelihood ``(utterances,)`` of nothing but a pause."""
        pause = self._pause(scores + self._stay).numpy()
        return torch.tensor([pause[frames].sum() for frames in utterances])

    def _pause(self, scores: torch.Tensor) -> torch.Tensor:
        if not self._pause_states:
            return torch.full((len(scores),), NEVER)
        return scores[:, self._pause_states].amax(1)

    def __call__(self, scores: torch.Tensor, utterances: Sequence[np.ndarray]) -> torch.Tensor:
        """Return the log-likelihoods ``(utterances, heard)`` of the best paths.

        Each utterance is a list of row numbers in `scores`, which is ``(frames, states)``.
        """
        scores = scores + self._stay
        lengths = np.array([len(frames) for frames in utterances])
        spoken = _Utterances(np.concatenate(utterances), np.cumsum([0, *lengths]))
        groups = groups_by_length(lengths)
        out = np.empty((len(utterances), len(self._order)), np.float32)
        arrays = scores.numpy(), self._pause(scores).numpy()
        in_threads(
            lambda share: _solve(*arrays, spoken, share, self._trie, self._order, out), groups
        )
        return torch.from_numpy(out).add_(torch.from_numpy(self._offsets))


@compiled
def _solve(
    scores: np.ndarray,
    pause: np.ndarray,
    spoken: _Utterances,
    groups: np.ndarray,
    heard: Trie,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """Row t of a column holds the best score of t frames, so every column has a row 0."""
    lengths, states = spoken.starts[1:] - spoken.starts[:-1], scores.shape[1]
    most = lengths.max() + 1
    table, tail = allocate(states * most, np.float32), allocate(most, np.float32)
    stack = allocate((heard.lengths.max() + 2) * most, np.float32)
    results, never = allocate(len(columns), np.float32), splat(_NEVER)
    for group in groups:
        rows = lengths[group[-1]] + 1
        table[: states * rows * LANES], tail[:], stack[:] = 0, _NEVER, _NEVER
        for lane, utterance in enumerate(group):
            frames = spoken.frames[spoken.starts[utterance] : spoken.starts[utterance + 1]]
            before, after = 0.0, 0.0
            for row in range(len(frames) + 1):
                stack[(rows + row) * LANES + lane] = max(before, _NEVER)
                tail[(len(frames) - row) * LANES + lane] = max(after, _NEVER)
                if row < len(frames):
                    before, after = before + pause[frames[row]], after + pause[frames[-1 - row]]
                    for state in range(states):
                        table[(state * rows + row) * LANES + lane] = scores[frames[row], state]

        node = 0
        for word, length in enumerate(heard.lengths):
            for depth in range(heard.shared[word], length):
                left_at, at, best = (depth + 1) * rows, heard.states[node] * rows, never
                for row in range(rows - 1):
                    left = load(stack, left_at + row)
                    if heard.skips[node] > 0:
                        left = maximum(left, load(stack, left_at - rows + row))
                    best = maximum(best, left) + load(table, at + row)
                    store(stack, left_at + rows + row + 1, best)
                node += 1
            best = never
            for row in range(rows):
                best = maximum(best, load(stack, (length + 1) * rows + row) + load(tail, row))
            store(results, columns[word], best)
        transpose(results, group, out)
