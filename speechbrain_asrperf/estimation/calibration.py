"""A recogniser's fitted estimators: choosing one, and predicting with an interval."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import same_recogniser
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.confusability.sentences import WEIGHINGS
from speechbrain_asrperf.distortion.apparent import LEAST_SPEECH, SPEECH
from speechbrain_asrperf.distortion.cepstral import CepstralDistance
from speechbrain_asrperf.estimation import storage
from speechbrain_asrperf.estimation.blindness import NO_BLINDNESS, Blindness
from speechbrain_asrperf.estimation.concentration import (
    CONCENTRATION,
    ONE_WORD,
    excess,
    few_rivals_gain,
)
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.following import TOKEN_ERRORS
from speechbrain_asrperf.estimation.interval import half_width
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.misfit import DOUBT, HOPELESS, MISFIT, worse_than
from speechbrain_asrperf.estimation.rehearsal import ALL_SEARCHES, BREVITY, LIST_SEARCHES
from speechbrain_asrperf.estimation.strain import STRAIN, hardness
from speechbrain_asrperf.estimation.unknown_words import CEILING
from speechbrain_asrperf.files import DATA, PathLike

METHODS = ("rehearsal", "cepstral", *FIELD_METHODS)
SAWER_ALONE = "sawer"
"""The method of ``rank-lms``. It holds for clean speech only, and needs no audio."""
SHIPPED = DATA / "calibrations"
GUARDS = ("smr_perplexity", "lm_weight", "word_bonus", "narrowband")
"""Features that must be as they were in the fit, whether or not the estimator takes them."""
_MOST_MISFIT = 1000
_NEARLY_PERFECT = {
    **dict.fromkeys(
        ("rehearsed_sawer", *ALL_SEARCHES, "apparent_wav2vec2", "apparent_whisper"), 10
    ),
    TOKEN_ERRORS: 16,
    "apparent_sphinx": 50,
    "apparent_unrest": 1,
}
"""Mostly in percent of errors. Tokens are doubted more often than words are lost, and words that
are cut from a sentence seem garbled even when they are clean."""
_MARGIN = 0.3  # How far past its fitted range an input may lie, as a share of that range.


@dataclass(frozen=True)
class Prediction:
    """An accuracy with its 90% interval, and the features that lie outside the fitted range."""

    accuracy: float
    low: float
    high: float
    outside: list[str]

    def halfway_to(self, other: Prediction) -> Prediction:
        """Return the mean of the two. It is out of range if either is."""
        accuracy = (self.accuracy + other.accuracy) / 2
        if outside := [*dict.fromkeys(self.outside + other.outside)]:
            return Prediction(accuracy, 0.0, 100.0, outside)
        return Prediction(accuracy, (self.low + other.low) / 2, (self.high + other.high) / 2, [])


def out_of_range(estimator: AccuracyEstimator, features: Mapping[str, float]) -> list[str]:
    """Name the inputs and guards that are missing, or unlike those of the fit."""
    ranges = {name: tuple(span) for name, span in estimator.notes.get("guards", {}).items()}
    values = {**features} | {name: float(x) for name, x in estimator.on_curve(features)[0].items()}
    judged = method_of(estimator) in ("joint", "apparent")
    speechless = judged and features.get(SPEECH, 100) < LEAST_SPEECH
    return (
        ["sounds without speech"] * speechless
        + [
            name
            for name, span in (ranges | estimator.ranges).items()
            if name not in values or not _within(name, values[name], *span)
        ]
        + [CONCENTRATION] * (excess(estimator.notes, features) > ONE_WORD)
    )


def predict(
    estimator: AccuracyEstimator,
    features: Mapping[str, float],
    doubt: float = 0.0,
    blindness: Blindness = NO_BLINDNESS,
    unseen: Sequence[str] = (),
) -> Prediction:
    """Estimate. Outside the fitted range, or without a measured error, the interval is 0 to 100.

    `doubt` is that of the `Probe` behind the features, and `blindness` that of the `Listener`.
    Without that, no allowance is made for how hard the clean speech is. `unseen` names what is out
    of range without showing in the features.
    """
    ceiling, outside = features.get(CEILING, 100.0), out_of_range(estimator, features)
    outside += ["transcripts"] * math.isinf(doubt) + list(unseen)
    accuracy = min(estimator.predict(features).item(), ceiling)
    fewer = excess(estimator.notes, features)
    if LIST_SEARCHES.keys() & estimator.inputs:
        accuracy = with_log_odds(accuracy, ceiling, few_rivals_gain(fewer))
    if MISFIT in estimator.notes and MISFIT in features:  # It tells more than strain.
        worse = worse_than(estimator.notes[MISFIT], features[MISFIT])
        accuracy = with_log_odds(accuracy, ceiling, move := -blindness.misfit * worse / HOPELESS)
        doubt, blindness = math.hypot(doubt, DOUBT * abs(move) ** 0.5), NO_BLINDNESS
    strained = blindness.strain * hardness(estimator.notes, features)
    lowered = with_log_odds(accuracy, ceiling, -strained)

    # The strain of single words also follows how they were cut, so it only widens the interval.
    connected = estimator.notes.get("connected")
    likeliest = lowered if connected else accuracy

    def half(middle: float) -> float:
        width = half_width(estimator.notes, middle, fewer, doubt)
        if estimator.ceilings and CEILING in features and connected:
            return math.hypot(width, middle * estimator.ceilings.doubt(ceiling))
        return width

    if outside or half(accuracy) == np.inf:
        return Prediction(likeliest, 0.0, 100.0, outside)
    # Some speech that strains pocketsphinx's phones is heard well, so the upper bound stays.
    low, high = lowered - half(lowered), accuracy + half(accuracy)
    return Prediction(likeliest, max(low, 0.0), min(high, ceiling), outside)


def with_log_odds(accuracy: float, ceiling: float, added: float) -> float:
    """Add to the log-odds of an accuracy, which lies between 0 and `ceiling`."""
    gain = math.expm1(added)
    return accuracy * (1 + gain) / (1 + gain * accuracy / ceiling)


def _within(name: str, value: float, least: float, most: float) -> bool:
    # Longer words, and tasks still easier than a nearly perfect one, change an estimate little.
    if name in (BREVITY, "unknown_rate") or least <= _NEARLY_PERFECT.get(name, -np.inf):
        least = 0.0
    scale = np.log1p if name.endswith("perplexity") else lambda x: np.sign(x) * np.sqrt(abs(x))
    value, least, most = map(scale, (value, least, most))
    margin = (_MARGIN if name.endswith("perplexity") else _MARGIN / 2) * (most - least) + 0.05
    return bool(least - margin <= value <= most + margin)


@dataclass(frozen=True)
class Calibration:
    """Estimators for one recogniser. Each one's notes say what it is for.

    Attributes
    ----------
    name
        The file, or ``built-in``.
    """

    name: str
    estimators: Sequence[AccuracyEstimator]

    @classmethod
    def load(cls, path: PathLike) -> Calibration:
        estimators = AccuracyEstimator.load_all(path)
        with storage.blaming(path):
            CepstralDistance(**estimators[0].settings)(*torch.ones(2, 1, SAMPLE_RATE))
            for estimator in estimators:
                trial = predict(
                    estimator,
                    dict.fromkeys(GUARDS, 0.0) | {k: v[0] for k, v in estimator.ranges.items()},
                )
                if not (
                    trial.low <= trial.high
                    and estimator.notes.get("rmse", 0) >= 0 <= estimator.notes.get("interval", 0)
                    and abs(estimator.notes.get("tilt", 0)) <= 1
                    and 0 <= estimator.notes.get(CONCENTRATION, 0) <= 1
                    and estimator.notes.get(STRAIN, 0) >= 0
                    and abs(estimator.notes.get(MISFIT, 0)) < _MOST_MISFIT
                ):
                    raise ValueError("an estimator gives no number")
        return cls(str(path), estimators)

    @classmethod
    def shipped_for(cls, recogniser: str) -> Calibration | None:
        """Return the calibration that comes with the package for a recogniser, if there is one."""
        for path in sorted(SHIPPED.glob("*.json")):
            if same_recogniser(storage.read(path)[0], recogniser):
                return cls("built-in", AccuracyEstimator.load_all(path))
        return None

    @property
    def recogniser(self) -> str:
        return self.estimators[0].recogniser

    def save(self, path: PathLike) -> None:
        entries = [estimator.to_json() for estimator in self.estimators]
        storage.write(path, self.recogniser, self.estimators[0].settings, entries)

    def choices(self, kind: Kind, built_in: bool, method: str | None) -> list[AccuracyEstimator]:
        """Return the estimators that suit a kind of task and of speech, the most accurate first.

        Real and synthetic speech give like distances, so one stands in for the other if it must.
        Rehearsal is easier on some speech than on other, so its estimators do not carry over.
        Whisper's needs the model, which may be gigabytes to download, so it comes last.
        """

        def other_speech(estimator: AccuracyEstimator) -> bool:
            return estimator.notes.get("built_in", built_in) != built_in

        suited = [
            estimator
            for estimator in self.estimators
            if kind.noted_in(estimator.notes).connected == kind.connected
            and method_of(estimator) in (METHODS[:2] if method is None else [method])
            and not (other_speech(estimator) and method_of(estimator) == "rehearsal")
        ]
        return sorted(
            suited,
            key=lambda one: (
                TOKEN_ERRORS in one.inputs,
                *map(operator.ne, kind.noted_in(one.notes), kind, strict=True),
                other_speech(one),
                one.notes.get("rmse", 0),
            ),
        )


def method_of(estimator: AccuracyEstimator) -> str:
    """Name the method that an estimator's inputs come from."""
    if set(estimator.inputs) <= {"sawer", "floored_sawer", "unknown_rate", "score", *WEIGHINGS}:
        return SAWER_ALONE
    if any(name.startswith("rehearsed") for name in estimator.inputs):
        return "rehearsal"
    inputs = set(estimator.inputs)
    return next((method for method, own in FIELD_METHODS.items() if inputs & set(own)), "cepstral")
