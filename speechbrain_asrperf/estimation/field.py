"""The measures of field recordings, which need no clean speech, pooled over their utterances."""

import heapq
import itertools
from collections.abc import Collection, Iterator

import torch
from torch.nn.functional import interpolate

from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import voiced_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.apparent import APPARENT, apparent_sums
from speechbrain_asrperf.estimation.conditions import Pair
from speechbrain_asrperf.estimation.interval import SPEECH_SECONDS
from speechbrain_asrperf.estimation.posteriors import (
    POSTERIOR_MEASURES,
    phone_posteriors,
    posterior_sums,
)
from speechbrain_asrperf.estimation.strain import STRAIN, frame_strain
from speechbrain_asrperf.language.lexicon import is_vowel

JOINT = tuple(f"joint_{name}" for name in (*POSTERIOR_MEASURES, STRAIN, "vowels"))
"""Measures of the acoustic model's scores, over the frames that both it and the apparent network
take for speech. A Sphinx model alone takes much noise for speech. The last is the share of vowels,
which grows as a noise gate cuts consonants."""
FIELD_METHODS = {"joint": JOINT, "posterior": POSTERIOR_MEASURES, "apparent": APPARENT}
"""Each with its own measures. By default, they are used only where there is no clean speech."""
_MOST_SECONDS = 600
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, and follow no cycle of the recordings.


class Sample:
    """Some of a condition's utterances, spread over all its `recordings`.

    The measures are means, so it keeps `_MOST_SECONDS`, or twice that of several recordings, which
    differ more. Iterating gives each waveform, and what the recogniser gets, which may be cepstra.
    """

    def __init__(self, recordings: int) -> None:
        self._heap: list[tuple[float, int, torch.Tensor, torch.Tensor]] = []
        self._room = min(recordings, 2) * _MOST_SECONDS * SAMPLE_RATE
        self._places, self._least = itertools.count(), -1.0

    def offer(self, pair: Pair) -> None:
        for span, place in zip(voiced_spans(pair.clean), self._places, strict=False):
            if (priority := place * _GOLDEN % 1) > self._least:
                # Copies, so that a long recording does not stay in memory.
                wave = (pair.given or pair).during(*span)[0].clone()
                piece = pair.during(*span)[0].clone() if pair.given else wave
                heapq.heappush(self._heap, (priority, place, wave, piece))
                self._room -= len(wave)
                while self._room < 0:
                    self._least, _, dropped, _ = heapq.heappop(self._heap)
                    self._room += len(dropped)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        return ((wave, piece) for *_, wave, piece in self._heap)


class FieldMeasures:
    """Running means of the measures of each method that has one among those `wanted`.

    Attributes
    ----------
    scorer
        The `recogniser`, if the measures need its scores.
    """

    def __init__(self, wanted: Collection[str], recogniser: Recogniser | None = None) -> None:
        groups = [names for names in FIELD_METHODS.values() if set(names) & set(wanted)]
        self._sums = {
            names: torch.zeros(len(names), 2, dtype=torch.float64)
            for names in groups + [APPARENT] * (JOINT in groups)
        }
        self.scorer = recogniser if JOINT in groups or POSTERIOR_MEASURES in groups else None
        self._seconds = 0.0

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(self, wave: torch.Tensor, features: torch.Tensor | None = None) -> None:
        """Take in an utterance, with the `scorer`'s features of it."""
        found: dict[tuple[str, ...], torch.Tensor] = {}
        seconds = len(wave) / SAMPLE_RATE
        if APPARENT in self._sums:
            found[APPARENT], chance = apparent_sums(wave)
        if self.scorer and features is not None:
            scored = self.scorer.scores_of(features), self.scorer.topology
            log_p, speech = phone_posteriors(*scored)
            if POSTERIOR_MEASURES in self._sums:
                found[POSTERIOR_MEASURES] = posterior_sums(log_p, speech, seconds)
            if JOINT in self._sums:
                apparent = interpolate(chance[None, None], len(speech))[0, 0]
                found[JOINT] = _joint_sums(scored, log_p, speech, apparent, seconds)
        self._seconds += seconds * float((chance if APPARENT in found else speech).mean())
        for names, sums in found.items():
            self._sums[names] += sums

    def means(self) -> dict[str, float]:
        """Return the measures, and their `SPEECH_SECONDS`."""
        return {SPEECH_SECONDS: self._seconds} | {
            name: total / (weight + 1e-9)
            for names, sums in self._sums.items()
            for name, (total, weight) in zip(names, sums.tolist(), strict=True)
        }


def _joint_sums(
    scored: tuple[torch.Tensor, Topology],
    log_p: torch.Tensor,
    speech: torch.Tensor,
    apparent: torch.Tensor,
    seconds: float,
) -> torch.Tensor:
    both = speech * apparent
    strain = frame_strain(*scored).float() @ both
    vowels = log_p[:, list(map(is_vowel, scored[1].phones))].exp().sum(1) @ apparent
    sums = torch.tensor([[strain, both.sum()], [vowels, both.sum()]])
    return torch.cat([posterior_sums(log_p, both, seconds), sums])
