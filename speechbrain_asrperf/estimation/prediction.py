"""Choosing the estimator that a recogniser and a task allow."""

from speechbrain_asrperf.distortion.cepstral import DISTANCES
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation.calibration import Calibration
from speechbrain_asrperf.estimation.concealment import CONCEALMENT
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.rehearsal import ALL_SEARCHES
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
    kind = Kind(listener.connected)
    reason = f"it has no {f'{method} ' if method else ''}fit for {kind}. {HOW_TO_CALIBRATE}"
    unrehearsable = ["rehearsed_sawer"] * listener.kind.open_vocabulary
    unrehearsable += [name for name in ALL_SEARCHES if name not in listener.searched]
    for estimator in calibration.choices(listener.kind, built_in, method):
        features = listener.task_features(estimator.inputs)
        heard = (*DISTANCES, CONCEALMENT, *listener.field_measures)
        wanted = [x for x in estimator.inputs if x not in heard and not x.startswith("rehearsed")]
        wanted += [x for x in unrehearsable if x in estimator.inputs]
        if not (missing := [name for name in wanted if name not in features]):
            if listener.task and estimator.notes.get("open_vocabulary"):
                note("The calibration was measured without --lm, so the task has no effect on it.")
            return estimator, features
        reason = f"it needs {listing(missing)}. Pass its recogniser with --model, and a task."
    note(f"Nothing is predicted from the calibration {calibration.name}: {reason}")
    return None, {}
