"""How poorly clean English sentences fit the pronunciations of their words, as with an accent.

Strain cannot see a clear phone in the wrong place. This takes transcripts, and as strain does,
pocketsphinx's model. The constants come from the fitting side.
"""

import math

import numpy as np

from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.errors import collecting_notes
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.probe import CannotRehearse, Probe
from speechbrain_asrperf.estimation.probing import make_probe
from speechbrain_asrperf.estimation.strain import loop_losses
from speechbrain_asrperf.language.text import Tokeniser

MISFIT = "misfit"
"""In nats a phone. An estimator's notes have the mean of its rows."""
HOPELESS = 30.0
"""Speech that is so much `worse_than` a fit's costs a method all its `blindness`."""
DOUBT = 0.4
"""The standard deviation, in points, that each nat more or less adds to an estimate."""
_ALIKE = 2.0  # Two samples of one speaker differ by about so much.
_ENGLISH = 0.85  # The share of the words that the dictionary must have.
_SENTENCE, _LEAST_PHONES = 12, 200  # A word or two alone always fit worse.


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
    total, phones = _sums(trial, probe, model) if math.isfinite(probe.doubt) else (0, 0)
    return {MISFIT: total / phones} if phones >= _LEAST_PHONES else {}


def worse_than(fitted: float, own: float) -> float:
    """Return the part of the difference between two misfits that is more than chance."""
    return math.copysign(max(abs(own - fitted) - _ALIKE, 0.0), own - fitted)


def _sums(trial: Trial, probe: Probe, model: SphinxRecogniser) -> tuple[float, int]:
    """Return how far the triphones score below the best string of any phones, and their number."""
    starts = np.cumsum([0, *(len(one.alignment.frames) for one in probe.utterances)])
    positions = {recording.id: at for at, recording in enumerate(trial.recordings)}
    total, phones = 0.0, 0
    # In this order, each recording is read once.
    for n, (key, (start, stop), said) in sorted(enumerate(probe.utterances), key=lambda x: x[1].id):
        contexts = probe.splicer.contexts[starts[n] : starts[n + 1]]
        speech = ~np.isin(said.states, probe.splicer.pause_states)
        if (count := len(np.unique(said.segments[speech]))) >= _SENTENCE:
            features = model.features(trial.clean(positions[key])[start:stop])[said.frames]
            scores, own = model.scores_in_context(features, said.states, contexts)
            best = -loop_losses(scores.reshape(len(scores), -1, model.topology.states))
            total, phones = total + float((best - own)[speech].sum()), phones + count
    return total, phones
