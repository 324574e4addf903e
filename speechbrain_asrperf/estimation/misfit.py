"""How poorly clean English sentences fit the pronunciations of their words, as with an accent.

Strain cannot see a clear phone in the wrong place. This takes transcripts, and as strain does,
pocketsphinx's model. The constants come from the fitting side.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.audio.io import HOP
from speechbrain_asrperf.cache import cached_arrays
from speechbrain_asrperf.errors import collecting_notes
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.probe import CannotRehearse, Probe
from speechbrain_asrperf.estimation.probing import make_probe
from speechbrain_asrperf.estimation.strain import loop_losses
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.text import Tokeniser

MISFIT = "misfit"
"""In nats a phone. An estimator's notes have the mean of its rows."""
HOPELESS = 30.0
"""Speech that is so much `worse_than` a fit's costs a method all its `blindness`."""
DOUBT = 9.0
"""The standard deviation, in points, of moving an estimate by 1 in log-odds. Variances add up."""
_ALIKE = 2.0  # Two samples of one speaker differ by about so much.
_ENGLISH = 0.85  # The share of the words that the dictionary must have.
_SHORTEST, _LEAST_PHONES = 12, 120  # Of a sentence, and of all. A word alone always fits worse.
_FRAME = 3  # In hops.
_MARGIN = 60  # Frames of a pause. More would move the cepstral mean.
_METHOD_VERSION = 2  # Part of the cache key.


class _Sentence(NamedTuple):
    """A waveform, what is known of each of its aligned `frames`, and the number of its phones."""

    wave: np.ndarray
    frames: np.ndarray
    states: np.ndarray
    contexts: np.ndarray
    speech: np.ndarray
    phones: int


def misfit_features(trial: Trial, decoded: bool = False) -> dict[str, float]:
    """Return the `MISFIT` of a trial's clean speech to its transcripts, or to the words `decoded`.

    There is none if too little of it fits them, as in another language.
    """
    if not (decoded or any(one.text for one in trial.recordings)):
        return {}
    model = SphinxRecogniser()
    tokenise = Tokeniser(lexicon := model.lexicon())
    known = [word in lexicon for one in trial.recordings for word in tokenise(one.text or "")]
    if not decoded and sum(known) <= _ENGLISH * len(known):
        return {}
    try:
        with collecting_notes():  # They would be about a recogniser that the user did not choose.
            probe = make_probe(
                trial, model, lexicon, model.phone_model, None if decoded else tokenise
            )
    except CannotRehearse:
        return {}
    if math.isinf(probe.doubt):
        return {}
    sentences = list(_sentences(trial, probe))
    key = fingerprint(_METHOD_VERSION, *(array for one in sentences for array in one))
    kept = cached_arrays(f"misfit-{key}", lambda: {"losses": [_loss(model, x) for x in sentences]})
    phones = sum(one.phones for one in sentences)
    return {MISFIT: float(sum(kept["losses"])) / phones} if phones >= _LEAST_PHONES else {}


def worse_than(fitted: float, own: float) -> float:
    """Return the part of the difference between two misfits that is more than chance."""
    return math.copysign(max(abs(own - fitted) - _ALIKE, 0.0), own - fitted)


def _sentences(trial: Trial, probe: Probe) -> Iterator[_Sentence]:
    ends = np.cumsum([len(one.alignment.frames) for one in probe.utterances])
    said = zip(probe.utterances, np.split(probe.splicer.contexts, ends[:-1]), strict=True)
    # In this order, each recording is read once.
    for (key, (start, stop), path, _), contexts in sorted(said, key=lambda x: x[0].id):
        speech = ~np.isin(path.states, probe.splicer.pause_states)
        if (phones := len(np.unique(path.segments[speech]))) >= _SHORTEST:
            first, last = (path.frames[speech][[0, -1]] + [-_MARGIN, _MARGIN]).clip(min=0)
            wave = trial.clean_of(key)[start:stop][first * HOP : (last + _FRAME) * HOP]
            near = (first <= path.frames) & (path.frames <= last)
            known = path.frames[near] - first, path.states[near], contexts[near], speech[near]
            yield _Sentence(wave.numpy().copy(), *known, phones)


def _loss(model: SphinxRecogniser, said: _Sentence) -> float:
    """Return how far its triphones score below the best string of any phones."""
    features = model.features(torch.from_numpy(said.wave))[said.frames]
    scores, own = model.scores_in_context(features, said.states, said.contexts)
    best = -loop_losses(scores.reshape(len(scores), -1, model.topology.states))
    return float((best - own)[said.speech].sum())
