"""Choosing the estimator that a recogniser, a task and some speech allow."""

from collections.abc import Sequence

from speechbrain_asrperf.distortion.cepstral import DISTANCES
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation.calibration import METHODS, Calibration, method_of
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.rehearsal import CannotRehearse
from speechbrain_asrperf.estimation.setup import HOW_TO_CALIBRATE


def choose_estimator(
    calibration: Calibration,
    listener: Listener,
    method: str | None,
    built_in: bool = False,
    trials: Sequence[Trial] = (),
) -> tuple[AccuracyEstimator | None, dict[str, float]]:
    """Return the most accurate estimator whose inputs can be had, with the task's features.

    Without one, a note says why. That is an error if `method` was asked for by name and cannot run.
    """
    if method not in (None, *METHODS):
        raise InputError(f"no method {method!r}. Choose from {listing(METHODS)}.")
    kind = "sentences" if listener.connected else "word lists"
    reason = f"it has no {f'{method} ' if method else ''}fit for {kind}. {HOW_TO_CALIBRATE}"
    for estimator in calibration.choices(listener.connected, built_in, method):
        features = listener.lexical_features
        wanted = [
            x for x in estimator.inputs if x not in DISTANCES and not x.startswith("rehearsed")
        ]
        if not features.keys() >= set(wanted):
            features = features | listener.acoustic_features
        if missing := [name for name in wanted if name not in features]:
            reason = f"it needs {listing(missing)}. Pass its recogniser with --model, and a task."
            continue
        try:
            for trial in trials if method_of(estimator) == "rehearsal" else ():
                listener.rehearsal(trial)
        except CannotRehearse as error:
            if method:
                raise
            reason = f"{error}."
        else:
            return estimator, features
    note(f"Nothing is predicted from the calibration {calibration.name}: {reason}")
    return None, {}
