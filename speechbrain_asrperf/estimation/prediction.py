"""Choosing the estimator that a recogniser and a task allow."""

from speechbrain_asrperf.distortion.cepstral import DISTANCES
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation.calibration import Calibration
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.setup import HOW_TO_CALIBRATE


def choose_estimator(
    calibration: Calibration,
    listener: Listener,
    method: str | None,
    built_in: bool = False,
) -> tuple[AccuracyEstimator | None, dict[str, float]]:
    """Return the most accurate estimator whose task features can be had, with those features.

    Without one, a note says why.
    """
    kind = "sentences" if listener.connected else "word lists"
    reason = f"it has no {f'{method} ' if method else ''}fit for {kind}. {HOW_TO_CALIBRATE}"
    for estimator in calibration.choices(listener.connected, built_in, method):
        features = listener.task_features(estimator.inputs)
        wanted = [
            x for x in estimator.inputs if x not in DISTANCES and not x.startswith("rehearsed")
        ]
        if not (missing := [name for name in wanted if name not in features]):
            return estimator, features
        reason = f"it needs {listing(missing)}. Pass its recogniser with --model, and a task."
    note(f"Nothing is predicted from the calibration {calibration.name}: {reason}")
    return None, {}
