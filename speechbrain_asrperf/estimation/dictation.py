"""The word error rate of dictation with a language model, from the errors that it should make."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from speechbrain_asrperf.acoustics.recogniser import Frames
from speechbrain_asrperf.confusability.sentences import WEIGHINGS
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation.calibration import (
    SAWER_ALONE,
    Calibration,
    method_of,
    out_of_range,
    predict,
)
from speechbrain_asrperf.estimation.conditions import Condition, Trial, clean_trial
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.hearing import CLEAN, Hearing
from speechbrain_asrperf.estimation.kind import SENTENCES
from speechbrain_asrperf.estimation.observation import Observation
from speechbrain_asrperf.estimation.prediction import choose_estimator
from speechbrain_asrperf.estimation.probe import CannotRehearse
from speechbrain_asrperf.estimation.scenes import built_in_speech

_ALIKE = 0.03
"""Two estimates of equally clear speech differ by about this share, on the fitting side."""


class ErrorRates:
    """Predicts for clear speech, and scales that to the user's speech and to each condition.

    The scales are `estimate`'s figures: for the user's speech over clear speech, and for a
    condition over the same speech when clean.
    """

    def __init__(self, calibration: Calibration, hearing: Hearing) -> None:
        self._calibration, self._hearing, idle = calibration, hearing, hearing.listener
        self._heard: dict[tuple[Condition, bool], tuple[Observation, Frames | None]] = {}
        self._clean = next(iter(calibration.choices(SENTENCES, False, SAWER_ALONE)), None)
        if not (self._clean and idle.recogniser and idle.recogniser.has_phone_model):
            self._clean = None
            note(
                "No word error rate is predicted. That takes an English recogniser, calibrated on "
                "rows that include clean speech with four language models or more."
            )

    @property
    def weighing(self) -> str | None:
        """The one of `WEIGHINGS` that the fit takes, if any."""
        assert self._clean
        return next((name for name in self._clean.inputs if name in WEIGHINGS), None)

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
        clear = float(self._clean.predict(features))
        noisy = self._in_conditions(listener)
        clean = min(self._of_own_speech(listener, clear, noisy), max(clear, listener.ceiling))
        shares = {condition: min(x / max(noisy[CLEAN], 1e-9), 1) for condition, x in noisy.items()}
        return {condition: share * clean for condition, share in (shares | {CLEAN: 1.0}).items()}

    def together(
        self, rates: Sequence[Mapping[str, np.ndarray]], accuracies: Sequence[float]
    ) -> np.ndarray:
        """Return the error rates ``(models, resamplings)`` of models in one condition.

        Rehearsal draws other words for each model, so their `accuracies` are too noisy to compare.
        They set the level, and each model's `rates` in the condition set its distance from it.
        """
        assert self._clean
        own = np.array([self._clean.predict(x).numpy(force=True) for x in rates])
        return 100 - _moved(own, own[:, 0].mean(), fmean(accuracies))

    @cached_property
    def _built_in(self) -> Trial | None:
        speech = built_in_speech(self._hearing.recogniser, connected=True)
        return clean_trial(speech.recordings) if speech else None

    def _of_own_speech(
        self, listener: Listener, clear: float, known: Mapping[Condition, float]
    ) -> float:
        """Return the accuracy of the user's speech, given that of `clear` speech.

        Rehearsal on the built-in probe shares the errors of rehearsal on the user's, but is fitted
        to harder speech. On the fitting side, a yardstick halfway to `clear` is fair. What is
        `known` of the user's speech is not rehearsed again.
        """
        own = self._hearing.own_speech
        if own is None or not (listener.scores_frames and self._built_in):
            return clear
        try:
            self._hearing.listener.check_size(own)
            if math.isinf(self._hearing.listener.doubt(own)):
                raise CannotRehearse("its transcripts do not fit it")
            yours = known or self._estimates(listener, [own], built_in=False)
            usual = self._estimates(listener, [self._built_in], built_in=True)
        except CannotRehearse as error:
            note(f"The predicted word error rate is for clear speech, not for yours: {error}")
            return clear
        if not (yours and usual):
            return clear
        yardstick = (usual[CLEAN] + clear) / 2
        alike = abs(yours[CLEAN] - yardstick) < _ALIKE * yardstick
        return clear if alike else float(_moved(clear, yardstick, yours[CLEAN]))

    def _in_conditions(self, listener: Listener) -> dict[Condition, float]:
        """Return `estimate`'s accuracy in each condition, if there is any, and in clean speech."""
        trials = [trial for trial in self._hearing.trials if trial.condition != CLEAN]
        if not trials:
            return {}
        trials.append(clean_trial(trials[0].recordings))
        return self._estimates(listener, trials, self._hearing.own_speech is None)

    def _estimates(
        self, listener: Listener, trials: Sequence[Trial], built_in: bool
    ) -> dict[Condition, float]:
        """Return `estimate`'s accuracies. Each trial is heard once, for all language models."""
        estimator, features = choose_estimator(self._calibration, listener, None, built_in)
        if estimator is None:
            return {}
        idle, accuracies = self._hearing.listener, {}
        for trial in trials:
            probe, key = idle.probe(trial), (trial.condition, built_in)
            if key not in self._heard:
                self._heard[key] = idle.hear(trial, probe, estimator.settings, estimator.inputs)
            (seen, frames), rehearsed = self._heard[key], {}
            if frames is not None and method_of(estimator) == "rehearsal":
                rehearsed = listener.rehearsal(probe)(frames, estimator.inputs)[0]
            prediction = predict(estimator, features | rehearsed | seen.features)
            _note_rough(prediction.outside)
            accuracies[trial.condition] = prediction.accuracy
        return accuracies


def _moved(accuracy: ArrayLike, old: float, new: float) -> np.ndarray:
    """Move accuracies as one has moved from `old` to `new`, so that none can pass 0 or 100.

    A fall takes a share of the right words, and a rise a share of the errors.
    """
    if new <= old:
        return np.multiply(accuracy, new / max(old, 1e-9))
    return 100 - np.subtract(100, accuracy) * (100 - new) / (100 - old)


def _note_rough(outside: list[str]) -> None:
    if outside:
        note(
            "The predicted word error rate is rough: "
            f"the calibration was not fitted on such {listing(outside)}."
        )
