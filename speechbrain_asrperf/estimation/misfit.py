"""How poorly clean speech fits the pronunciations of its words, as with an accent.

Strain cannot see a clear phone in the wrong place, and splicing scatters a word's misfits over
others, so rehearsal sees only a part of them. The constants come from the fitting side.
"""

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.probe import Probe
from speechbrain_asrperf.estimation.strain import loop_losses

MISFIT = "misfit"
"""In nats a phone. An estimator's notes have the mean of its rows."""
LOG_ODDS = {"rehearsal": 0.036, "cepstral": 0.1}
"""By how much a method overrates dictation, for each nat of misfit over that of its fit."""
DOUBT = 0.4
"""The standard deviation, in points, that each such nat adds to an estimate."""
_DECODED = np.polynomial.Polynomial([1.5, 1.5])  # Words that were heard fit better than those said.


def misfit_of(trial: Trial, probe: Probe, recogniser: Recogniser, decoded: bool) -> float:
    """Return how far the probe's triphones score below the best string of any phones."""
    heard = {
        (recording.id, span): (recogniser.features(trial.clean(at)[slice(*span)]), 0.0)
        for at, recording in enumerate(trial.recordings)
        for span in probe.spans.get(recording.id, ())
    }
    scores, features = probe.joined(heard, recogniser)
    states, speech = probe.states.numpy(), ~probe.in_pause.numpy()
    said = scores[torch.arange(len(states)), probe.states].numpy()[speech]
    said += recogniser.context_gains(
        features[speech], states[speech], probe.splicer.contexts[speech]
    )
    best = -loop_losses(scores.unflatten(1, (-1, recogniser.topology.states)).numpy())[speech]
    found = (best - said).sum() / probe.splicer.sounding_phones
    return float(_DECODED(found) if decoded else found)
