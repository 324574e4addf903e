"""The word error rate of dictation with a language model, from the errors that it should make."""

from collections.abc import Mapping, Sequence

import numpy as np

from speechbrain_asrperf.acoustics.recogniser import Frames
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation.calibration import (
    SAWER_ALONE,
    Calibration,
    method_of,
    out_of_range,
    predict,
)
from speechbrain_asrperf.estimation.conditions import Condition, Trial
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener, Observation
from speechbrain_asrperf.estimation.kind import SENTENCES
from speechbrain_asrperf.estimation.prediction import choose_estimator


class ErrorRates:
    """Predicts for clean speech, and keeps the share of that accuracy which a condition leaves.

    That share is the ratio of `estimate`'s figures for the condition and for clean speech.

    Parameters
    ----------
    idle
        The recogniser without a task. It hears each condition once, for all language models.
    trials
        The conditions, with clean speech among them; or none.
    """

    def __init__(
        self, calibration: Calibration, idle: Listener, trials: Sequence[Trial], built_in: bool
    ) -> None:
        self._calibration, self._idle, self._built_in = calibration, idle, built_in
        self._trials = {trial.condition: trial for trial in trials}
        self._heard: dict[Condition, tuple[Observation, Frames | None]] = {}
        self._clean = next(iter(calibration.choices(SENTENCES, False, SAWER_ALONE)), None)
        if not (self._clean and idle.recogniser and idle.recogniser.has_phone_model):
            self._clean = None
            note(
                "No word error rate is predicted. That takes an English recogniser, calibrated on "
                "rows that include clean speech with four language models or more."
            )

    def covers(self, listener: Listener) -> bool:
        """Whether there is a fit for the listener's weights. SAWER cannot compare two weights."""
        if self._clean is None or listener.weights is None:
            return False
        if strange := vars(listener.weights).keys() & out_of_range(
            self._clean, vars(listener.weights)
        ):
            note(f"No word error rate is predicted at a {min(strange)} that was not calibrated.")
        return not strange

    def accuracies(self, listener: Listener) -> dict[Condition, float]:
        """Return a task's accuracy in clean speech, and in each condition if that is known."""
        assert self._clean
        features = listener.task_features(["sawer", *self._clean.inputs]) | {"narrowband": 0.0}
        _note_rough(out_of_range(self._clean, features))
        clean = float(self._clean.predict(features))
        return {condition: share * clean for condition, share in self._shares(listener).items()}

    def together(
        self, rates: Sequence[Mapping[str, np.ndarray]], accuracies: Sequence[float]
    ) -> np.ndarray:
        """Return the error rates ``(models, resamplings)`` of models in one condition.

        Rehearsal draws other words for each model, so their `accuracies` are too noisy to compare.
        They set the level, and each model's `rates` in the condition set its distance from it.
        """
        assert self._clean
        own = np.array([self._clean.predict(x).numpy(force=True) for x in rates])
        return (100 - own * sum(accuracies) / max(own[:, 0].sum(), 1e-9)).clip(min=0)

    def _shares(self, listener: Listener) -> dict[Condition, float]:
        shares = {Condition(): 1.0}
        if len(self._trials) > 1:
            estimator, features = choose_estimator(
                self._calibration, listener, None, self._built_in
            )
            if estimator:
                figures = {
                    c: self._estimate(estimator, listener, features, c) for c in self._trials
                }
                shares = {
                    c: min(x / max(figures[Condition()], 1e-9), 1) for c, x in figures.items()
                }
        return shares

    def _estimate(
        self,
        estimator: AccuracyEstimator,
        listener: Listener,
        features: dict[str, float],
        condition: Condition,
    ) -> float:
        trial = self._trials[condition]
        probe = self._idle.probe(trial)
        if condition not in self._heard:
            heard = self._idle.hear(trial, probe, estimator.settings, estimator.inputs)
            self._heard[condition] = heard
        seen, frames = self._heard[condition]
        if frames is not None and method_of(estimator) == "rehearsal":
            features = features | listener.rehearsal(probe)(frames, estimator.inputs)[0]
        prediction = predict(estimator, features | seen.features)
        _note_rough(prediction.outside)
        return prediction.accuracy


def _note_rough(outside: list[str]) -> None:
    if outside:
        note(
            "The predicted word error rate is rough: "
            f"the calibration was not fitted on such {listing(outside)}."
        )
