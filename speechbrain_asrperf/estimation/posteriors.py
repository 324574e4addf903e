"""Measures of how well an acoustic model hears, which need no clean speech and no transcript.

Noise flattens the phone posteriors, and makes those of one moment like those of the next. Frames
count by their probability of being speech, so the amount of silence in a recording matters little.
"""

import torch

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.language.lexicon import SILENCES

_SPANS = {"temporal_distance": (0.1, 0.15, 0.2, 0.3), "jitter": (0.02,)}  # In seconds.
POSTERIOR_MEASURES = ("entropy", *_SPANS)
"""The entropy of the posteriors, and their symmetric divergence over a syllable and within a phone.
The second is known as the mean temporal distance."""


def phone_posteriors(scores: torch.Tensor, topology: Topology) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each frame's log-posteriors of the phones, and its probability of being speech."""
    log_p = scores.unflatten(1, (-1, topology.states)).logsumexp(2).log_softmax(1).clamp(min=-80)
    pauses = [name == topology.pause or name.lower() in SILENCES for name in topology.phones]
    return log_p, (1 - log_p[:, pauses].exp().sum(1)).clamp(min=0)


def posterior_sums(log_p: torch.Tensor, speech: torch.Tensor, seconds: float) -> torch.Tensor:
    """Return each measure's weighted sum and weight ``(3, 2)``, from `phone_posteriors`."""
    p = log_p.exp()
    sums = torch.zeros(len(POSTERIOR_MEASURES), 2, dtype=torch.float64)
    sums[0] = torch.stack([-(p * log_p).sum(1) @ speech, speech.sum()])
    for total, spans in zip(sums[1:], _SPANS.values(), strict=True):
        for step in (max(round(span * len(p) / seconds), 1) for span in spans):
            weight = speech[step:] * speech[:-step]
            divergence = ((p[step:] - p[:-step]) * (log_p[step:] - log_p[:-step])).sum(1)
            total += torch.stack([divergence @ weight, weight.sum()])
    return sums
