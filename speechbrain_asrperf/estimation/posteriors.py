"""Measures of how well an acoustic model hears, which need no clean speech and no transcript.

Noise flattens the phone posteriors, and makes those of one moment like those of the next. Frames
count by their probability of being speech, so the amount of silence in a recording matters little.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import Span, voiced_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.language.lexicon import SILENCES

_SPANS = {"temporal_distance": (0.1, 0.15, 0.2, 0.3), "jitter": (0.02,)}  # In seconds.
_MOST_SECONDS = 600
POSTERIOR_MEASURES = ("entropy", *_SPANS)
"""The entropy of the posteriors, and their symmetric divergence over a syllable and within a phone.
The second is known as the mean temporal distance."""


def sampled_spans(wave: torch.Tensor) -> tuple[list[Span], float]:
    """Return a noisy recording's utterances, and how many each stands for.

    The measures are means, so of a long one they take about `_MOST_SECONDS`, spread over it.
    """
    spans = voiced_spans(wave)
    stride = math.ceil(sum(stop - start for start, stop in spans) / (_MOST_SECONDS * SAMPLE_RATE))
    # One at random from each run, in case the recording repeats.
    offsets = np.random.default_rng(0).integers(stride, size=math.ceil(len(spans) / stride))
    chosen = [spans[min(run * stride + at, len(spans) - 1)] for run, at in enumerate(offsets)]
    return chosen, len(spans) / len(chosen)


def phone_posteriors(scores: torch.Tensor, topology: Topology) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each frame's log-posteriors of the phones, and its probability of being speech."""
    log_p = scores.unflatten(1, (-1, topology.states)).logsumexp(2).log_softmax(1).clamp(min=-80)
    pauses = [name == topology.pause or name.lower() in SILENCES for name in topology.phones]
    return log_p, (1 - log_p[:, pauses].exp().sum(1)).clamp(min=0)


def posterior_sums(scores: torch.Tensor, topology: Topology, seconds: float) -> torch.Tensor:
    """Return the weighted sum and the weight ``(3, 2)`` of each measure, for one utterance."""
    log_p, speech = phone_posteriors(scores, topology)
    p = log_p.exp()
    sums = torch.zeros(len(POSTERIOR_MEASURES), 2, dtype=torch.float64)
    sums[0] = torch.stack([-(p * log_p).sum(1) @ speech, speech.sum()])
    for total, spans in zip(sums[1:], _SPANS.values(), strict=True):
        for step in (max(round(span * len(p) / seconds), 1) for span in spans):
            weight = speech[step:] * speech[:-step]
            divergence = ((p[step:] - p[:-step]) * (log_p[step:] - log_p[:-step])).sum(1)
            total += torch.stack([divergence @ weight, weight.sum()])
    return sums


def weighted_means(names: Sequence[str], sums: torch.Tensor) -> dict[str, float]:
    """Turn weighted sums and their weights, pooled over utterances, into measures."""
    return dict(zip(names, (sums[:, 0] / (sums[:, 1] + 1e-9)).tolist(), strict=True))
