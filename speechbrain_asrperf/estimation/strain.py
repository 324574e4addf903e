"""How hard clean speech is in itself, as with an accent, a child's voice, an echo or a noise gate.

Distances compare speech with itself, so they miss that. The measure needs no transcript: it is how
poorly even the best string of phones explains the speech to pocketsphinx's English model. The
constants come from the fitting side.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import frame_power, speech_power, spoken_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.cache import cached_arrays
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.posteriors import phone_posteriors
from speechbrain_asrperf.estimation.probe import sample_speech
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.simd import compiled

STRAIN = "strain"
"""In nats a frame. An estimator's notes have the mean of its rows."""
_CLEAR, _HOPELESS = 1.56, 1.74
"""Speech gets harder between these. Outside them, strain tells little."""
_SHORT, _SHORT_ALLOWANCE = 1.5 * SAMPLE_RATE, 0.27  # A word alone always fits worse.
_LEAST_FRAMES = 1000
_PAUSE, _MARGIN = SAMPLE_RATE, SAMPLE_RATE // 4
_LEVEL, _LEAST_RANGE = 0.05, 10.0
_METHOD_VERSION = 2  # Part of the cache key.


def strain_features(trial: Trial) -> dict[str, float]:
    """Return the `STRAIN` of a trial's clean speech, unless there is too little to tell."""
    waves = [said.wave for said in sample_speech(trial, None, lambda x: _lively(x.wave))]
    key = fingerprint(_METHOD_VERSION, *(wave.numpy() for wave in waves))
    total, frames = cached_arrays(f"strain-{key}", partial(_sums, waves))["sums"].tolist()
    return {STRAIN: total / frames} if frames >= _LEAST_FRAMES else {}


def hardness(notes: Mapping[str, Any], features: Mapping[str, float]) -> float:
    """Return from 0 to 1 how much harder speech is than that of a fit: 0 if either is unknown."""
    strains = notes.get(STRAIN, _HOPELESS), features.get(STRAIN, _CLEAR)
    fitted, own = np.interp(strains, (_CLEAR, _HOPELESS), (0, 1))
    return max(float(own - fitted), 0.0)


def frame_strain(scores: torch.Tensor, topology: Topology) -> torch.Tensor:
    """Return the strain of each frame of an utterance, from a model's scores of its states."""
    log_p = scores.log_softmax(1).unflatten(1, (-1, topology.states))
    return torch.from_numpy(loop_losses(log_p.numpy()))


def _lively(wave: torch.Tensor) -> bool:
    """Whether it is more than a steady background, as a piece of a long recording may not be."""
    power = frame_power(wave)
    return bool(power.max() > _LEAST_RANGE * power.quantile(0.1))


def _sums(waves: Sequence[torch.Tensor]) -> dict[str, np.ndarray]:
    """Return the sum over the frames of speech, and their number."""
    model, sums = SphinxRecogniser(), np.zeros(2)
    for wave, (start, stop) in ((x, span) for x in waves for span in spoken_spans(x, _PAUSE)):
        piece = wave[max(start - _MARGIN, 0) : stop + _MARGIN]
        scores = model.frame_scores(piece * (_LEVEL / speech_power(piece) ** 0.5))
        lost = frame_strain(scores, model.topology).numpy()
        speech = phone_posteriors(scores, model.topology)[1].numpy()
        sums += speech @ (lost - _SHORT_ALLOWANCE * (stop - start < _SHORT)), speech.sum()
    return {"sums": sums}


@compiled
def loop_losses(scores: np.ndarray) -> np.ndarray:
    """Return what each frame costs the best path through a free loop of phones.

    `scores` are log-posteriors ``(frames, phones, states)``.
    """
    paths, losses = np.zeros(scores.shape[1:]), np.empty(len(scores))
    for at, frame in enumerate(scores):
        entry = paths[:, -1].max()
        for phone, path in enumerate(paths):
            for state in range(len(path) - 1, -1, -1):
                before = path[state - 1] if state else entry
                path[state] = max(path[state], before) + frame[phone, state]
        losses[at] = -paths.max()
        paths += losses[at]
    return losses
