"""The measures of field recordings, which need no clean speech, pooled over their utterances."""

import math
from collections.abc import Collection

import numpy as np
import torch
from torch.nn.functional import interpolate

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import Span, voiced_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.apparent import APPARENT, apparent_sums
from speechbrain_asrperf.estimation.interval import SPEECH_SECONDS
from speechbrain_asrperf.estimation.posteriors import (
    POSTERIOR_MEASURES,
    phone_posteriors,
    posterior_sums,
)
from speechbrain_asrperf.estimation.strain import STRAIN, frame_strain

JOINT = tuple(f"joint_{name}" for name in (*POSTERIOR_MEASURES, STRAIN))
"""Measures of the acoustic model's scores, over the frames that both it and the apparent network
take for speech. A Sphinx model alone takes much noise for speech."""
FIELD_METHODS = {"joint": JOINT, "posterior": POSTERIOR_MEASURES, "apparent": APPARENT}
"""Each with its own measures. By default, they are used only where there is no clean speech."""
_MOST_SECONDS = 600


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


class FieldMeasures:
    """Running means of the measures of each method that has one among those `wanted`.

    Attributes
    ----------
    needs_scores
        Whether `add` must be given the acoustic model's scores.
    """

    def __init__(self, wanted: Collection[str]) -> None:
        groups = [names for names in FIELD_METHODS.values() if set(names) & set(wanted)]
        self._sums = {
            names: torch.zeros(len(names), 2, dtype=torch.float64)
            for names in groups + [APPARENT] * (JOINT in groups)
        }
        self.needs_scores = JOINT in groups or POSTERIOR_MEASURES in groups
        self._seconds = 0.0

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(
        self,
        wave: torch.Tensor,
        scored: tuple[torch.Tensor, Topology] | None = None,
        weight: float = 1.0,
    ) -> None:
        """Take in an utterance that stands for `weight` of them, with the scores of its frames."""
        found: dict[tuple[str, ...], torch.Tensor] = {}
        seconds = len(wave) / SAMPLE_RATE
        if APPARENT in self._sums:
            found[APPARENT], chance = apparent_sums(wave)
        if scored:
            log_p, speech = phone_posteriors(*scored)
            if POSTERIOR_MEASURES in self._sums:
                found[POSTERIOR_MEASURES] = posterior_sums(log_p, speech, seconds)
            if JOINT in self._sums:
                both = speech * interpolate(chance[None, None], len(speech))[0, 0]
                strain = torch.stack([frame_strain(*scored).float() @ both, both.sum()])
                found[JOINT] = torch.cat([posterior_sums(log_p, both, seconds), strain[None]])
        self._seconds += seconds * float((chance if APPARENT in found else speech).mean())
        for names, sums in found.items():
            self._sums[names] += weight * sums

    def means(self) -> dict[str, float]:
        """Return the measures, and their `SPEECH_SECONDS`."""
        return {SPEECH_SECONDS: self._seconds} | {
            name: total / (weight + 1e-9)
            for names, sums in self._sums.items()
            for name, (total, weight) in zip(names, sums.tolist(), strict=True)
        }
