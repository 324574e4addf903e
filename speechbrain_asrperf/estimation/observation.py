"""One run through a condition's audio, for all that is measured there."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Frames, Recogniser
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import CepstralDistance
from speechbrain_asrperf.estimation.concealment import CONCEALMENT, Concealment
from speechbrain_asrperf.estimation.conditions import Pair, Trial
from speechbrain_asrperf.estimation.field import FieldMeasures, Sample
from speechbrain_asrperf.estimation.pooling import pooled_distances
from speechbrain_asrperf.estimation.probe import Probe
from speechbrain_asrperf.estimation.weakest import Mistakes


@dataclass(frozen=True)
class Observation:
    """The features of a condition. `delay_ms` is the median delay that was removed."""

    features: dict[str, float]
    delay_ms: float
    mistakes: Mistakes | None = None


def run_through(
    trial: Trial,
    recogniser: Recogniser | None,
    probe: Probe | None,
    settings: Mapping[str, Any] | None,
    wanted: Collection[str],
    device: str,
) -> tuple[Observation, Frames | None]:
    """Return a condition's measures, and the probe's frames in it.

    The costly measures must be `wanted`. Those that need no clean speech are from the probe's
    utterances, or without one from a `Sample`. Without `settings`, no distance is measured.
    """
    in_field, sample = FieldMeasures(wanted, recogniser), Sample(len(trial.recordings))
    delays, frames, treble = [], {}, torch.zeros(2)

    def noted(pairs: Iterable[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            delays.append(pair.delay)
            if len(delays) <= 20:
                treble.add_(_treble_and_total(pair.clean))
            if recogniser and probe:
                for span in probe.spans.get(pair.id, []):
                    piece, missing = pair.during(*span)
                    frames[pair.id, span] = (heard := recogniser.features(piece)), missing
                    if in_field:
                        in_field.add((pair.given or pair).during(*span)[0], heard)
            elif in_field:
                sample.offer(pair)
            yield pair

    features: dict[str, float] = {}
    if settings is None:
        deque(noted(trial.pairs()), maxlen=0)
    else:
        distance = CepstralDistance(max_delay_s=0, **settings).to(device)
        concealment = Concealment(trial.source if CONCEALMENT in wanted else None)
        features = pooled_distances(concealment.watch(noted(trial.pairs())), distance, wanted)
        if CONCEALMENT in wanted:
            features[CONCEALMENT] = concealment.measure(distance)
    features["narrowband"] = float(treble[0] < 1e-6 * treble[1])
    joined = probe.joined(frames, recogniser) if probe and recogniser else None
    if probe and joined is not None:
        features |= probe.losses(joined.scores)
    if in_field:
        for wave, piece in sample:
            in_field.add(wave, in_field.scorer.features(piece) if in_field.scorer else None)
        features |= in_field.means()
    return Observation(features, 1000 * float(np.median(delays)) / SAMPLE_RATE), joined


def _treble_and_total(wave: torch.Tensor) -> torch.Tensor:
    """Return the energy above 5 kHz, which telephone and 8 kHz audio lack, and all the energy."""
    start = max(int(wave.argmax()) - 2**16, 0)
    part = wave[start : start + 2**17]
    size = 2 ** (len(part) - 1).bit_length()  # Each other size would need a plan of its own.
    power = torch.fft.rfft(part * torch.hann_window(len(part)), size).abs().square()
    return torch.stack([power[len(power) * 5 // 8 :].sum(), power.sum()])
