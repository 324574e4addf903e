"""``estimate``: how accurate will it be?"""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Unpack

from speechbrain_asrperf.api.results import Result, with_report, with_warnings
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.calibration import METHODS, Prediction, method_of, predict
from speechbrain_asrperf.estimation.conditions import Condition, Trial
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.interval import SPEECH_SECONDS, sampling_doubt
from speechbrain_asrperf.estimation.lengths import length_doubt, paired_words, single_words
from speechbrain_asrperf.estimation.observation import Observation
from speechbrain_asrperf.estimation.prediction import choose_estimator
from speechbrain_asrperf.estimation.probe import CannotRehearse
from speechbrain_asrperf.estimation.scenes import Scenes, read_scenes
from speechbrain_asrperf.estimation.weakest import WeakEntry
from speechbrain_asrperf.files import DATA, PathLike
from speechbrain_asrperf.options import AudioOptions, Options, given
from speechbrain_asrperf.ranks import shared_out

EXAMPLE = {"words": DATA / "commands.txt", "noise": "pink", "snr": (None, 20, 10, 0)}
TARGET_SNRS = range(-10, 41)


@dataclass(frozen=True, kw_only=True)
class ConditionEstimate(Condition):
    """The estimate for one condition. Without a calibration, the predicted figures are None.

    Attributes
    ----------
    cd_speech, cd_nonspeech
        None for field recordings, which have no clean speech to be compared with.
    accuracy, low, high
        Word accuracy in percent, and its 90% interval.
    in_range
        Whether the calibration was fitted on input like this. If not, the interval is 0 to 100.
    delay_ms
        The median delay of the degraded audio, which was removed.
    weakest
        From rehearsal, the words that cause the most errors.
    """

    cd_speech: float | None
    cd_nonspeech: float | None
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    in_range: bool | None = None
    delay_ms: float
    weakest: list[WeakEntry]


@dataclass(frozen=True, kw_only=True)
class Needed(Condition):
    """A noise, room and denoiser, at the lowest whole SNR at which the estimate holds a target.

    `low` and `high` bound that SNR's 90% interval. Each of the three is None if it is over 40 dB.
    """

    low: float | None
    high: float | None


@dataclass(frozen=True)
class Estimate(Result):
    """The result of `estimate`. `needed` is empty without a `target`."""

    recogniser: str
    calibration: str | None
    method: str
    conditions: list[ConditionEstimate]
    target: float | None
    needed: list[Needed]


@with_report
@with_warnings
def estimate(
    *,
    method: str | None = None,
    calibration: PathLike | None = None,
    target: float | None = None,
    report: PathLike | None = None,
    **options: Unpack[Options],
) -> Estimate:
    """Estimate word accuracy in each condition, without decoding.

    With no task and no condition, this runs a built-in example.

    Parameters
    ----------
    method
        ``rehearsal`` or ``cepstral``. By default, the more accurate one that the inputs allow.
        Field recordings take ``joint`` with a Sphinx model, ``posterior`` with a CTC or hybrid
        network, and else ``apparent``.
        Whisper is rehearsed only if that is asked for, and so is speech without transcripts, a
        sample of which is then decoded once.
    calibration
        A file from `calibrate`. By default, the built-in one for the recogniser.
    target
        An accuracy in percent, for which to find the lowest SNR.
    report
        An HTML page to write.
    options
        See `ModelOptions`, `TaskOptions` and `AudioOptions`.
    """
    chosen = given(options, Options)
    if method not in (None, *METHODS):
        raise InputError(f"no method {method!r}. Choose from {listing(METHODS)}.")
    if target is not None and not 0 < target < 100:
        raise InputError(f"--target is an accuracy between 0 and 100, not {target:g}")
    if not chosen.keys() & {"words", "lm", "text", "model", *AudioOptions.__annotations__}:
        chosen = (EXAMPLE if calibration is None else {"noise": "pink"}) | chosen
    recogniser, name, fitted = setup.calibrated_recogniser(chosen, calibration)
    listener = setup.idle_listener(recogniser, chosen)
    scenes = read_scenes(chosen, recogniser, connected="words" not in chosen)
    if not (scenes.built_in or chosen.keys() & {"words", "lm", "text"}):
        chosen["text"] = setup.text_from(scenes.transcripts, listener)
    listener = setup.at_task(listener, chosen)
    if method is None and not scenes.referenced:
        ways = listener.field_methods
        method = next(
            (x for x in ways if fitted and fitted.choices(listener.kind, False, x)), ways[0]
        )
    _check_method(method, listener, scenes.referenced)

    listener.transcribes = method == "rehearsal" and not scenes.transcripts

    def by(wanted: str | None) -> Estimate:
        assess = _Assessor(listener, scenes, None, {})
        if fitted:
            choice = choose_estimator(fitted, listener, wanted, scenes.built_in)
            assess = _Assessor(listener, scenes, *choice)
        rehearsed = assess.method == "rehearsal"
        words = single_words(listener, scenes.trials[0]) if rehearsed and scenes.sweep else None
        on_words = scenes.sweep.trials(words) if scenes.sweep and words else []
        stand_ins = {trial.condition: trial for trial in on_words}

        def estimated(trial: Trial) -> ConditionEstimate:
            cut = stand_ins.get(trial.condition)
            if rehearsed:
                cut = cut if scenes.sweep else paired_words(listener, trial)
                _check_size(listener, cut or trial, insist=wanted is not None)
            result, outside = assess(trial, cut)
            if outside:
                note(
                    f"The calibration was not fitted on such {listing(outside)}: "
                    "trust no figure that is marked out of range."
                )
            return result

        conditions, needed = shared_out(estimated, scenes.trials, "Estimating"), []
        if target is not None and assess.estimator:
            swept = replace(scenes, speech=words or scenes.speech)
            needed = _needed(swept, target, lambda trial: assess(trial)[0])
        source = fitted.name if fitted and assess.estimator else None
        return Estimate(name, source, assess.method, conditions, target, needed)

    try:
        return by(method)
    except CannotRehearse as error:
        if method is not None:
            raise
        if scenes.sweep and not scenes.built_in:
            note(f"This is the cepstral estimate, which is rougher than rehearsal: {error}")
        return by("cepstral")


@dataclass(frozen=True)
class _Assessor:
    listener: Listener
    scenes: Scenes
    estimator: AccuracyEstimator | None
    task_features: dict[str, float]

    @property
    def method(self) -> str:
        if self.estimator:
            return method_of(self.estimator)
        return "cepstral" if self.scenes.referenced else self.listener.field_methods[0]

    @cached_property
    def length_doubt(self) -> float:
        own = self.scenes.referenced and not self.scenes.built_in
        return length_doubt(self.listener, self.scenes.recordings) if own else 0.0

    def __call__(
        self, trial: Trial, cut: Trial | None = None
    ) -> tuple[ConditionEstimate, list[str]]:
        """Return a condition's estimate, and the features that are out of range.

        `cut` has single words from the trial's speech. The distances shown are still the trial's.
        """
        shown = seen = self._observe(cut or trial)
        if cut:
            shown = self._observe(trial, "cepstral" if self.scenes.sweep else None)
        result = ConditionEstimate(
            **vars(trial.condition),
            cd_speech=shown.features.get("cd_speech"),
            cd_nonspeech=shown.features.get("cd_nonspeech"),
            delay_ms=shown.delay_ms,
            weakest=[],
        )
        if self.estimator is None:
            return result, []
        p = self._predict(self.estimator, cut or trial, seen)
        if cut and not self.scenes.sweep:  # Its words are too hard, and its sentences too easy.
            p = p.halfway_to(self._predict(self.estimator, trial, shown))
        if seen.mistakes:
            failing = 1 - p.accuracy / self.listener.ceiling
            result = replace(result, weakest=seen.mistakes.weakest(failing))
        return replace(
            result, accuracy=p.accuracy, low=p.low, high=p.high, in_range=not p.outside
        ), p.outside

    def _observe(self, trial: Trial, method: str | None = None) -> Observation:
        fit = self.estimator
        settings, inputs = (fit.settings, fit.inputs) if fit else ({}, [])
        measured = settings if self.scenes.referenced else None
        return self.listener.observe(trial, method or self.method, measured, inputs)

    def _predict(self, fit: AccuracyEstimator, trial: Trial, seen: Observation) -> Prediction:
        if self.method == "rehearsal":
            doubt = self.listener.doubt(trial)
        else:
            doubt = 0.0 if self.scenes.built_in else sampling_doubt(seen.features[SPEECH_SECONDS])
        doubt = math.hypot(doubt, self.length_doubt)
        features = self.task_features | seen.features
        blindness = self.listener.blindness(self.method)
        if any(blindness) and not self.scenes.built_in:
            features |= self.listener.hardness(trial, fit.notes)
        fooled = self.method == "posterior" and self.listener.fooled_by(trial.condition)
        return predict(fit, features, doubt, blindness, unseen=["denoisers"] * fooled)


def _check_method(method: str | None, listener: Listener, referenced: bool) -> None:
    if not (referenced or method in FIELD_METHODS):
        raise InputError(f"the method {method} needs the clean speech too. Pass --clean.")
    usable = [None, "cepstral", *listener.field_methods]
    usable += ["rehearsal"] * (listener.scores_frames or listener.follows_text)
    if method not in usable:
        sphinx = method == "joint"
        needed = "a Sphinx --model with triphones" if sphinx else "a --model that scores frames"
        remedy = "cepstral" if referenced else listener.field_methods[0]
        raise InputError(f"the method {method} needs {needed}. Use {remedy}.")


def _check_size(listener: Listener, trial: Trial, insist: bool) -> None:
    try:
        listener.check_size(trial)
    except CannotRehearse as error:
        if not insist:
            raise
        note(str(error))


def _needed(
    scenes: Scenes, target: float, assess: Callable[[Trial], ConditionEstimate]
) -> list[Needed]:
    """Bisect the SNR for each noise, room and denoiser."""
    sweep, speech = scenes.sweep, scenes.speech
    if sweep is None or speech is None:
        raise InputError("--target varies the SNR, so it needs --noise, not pairs that exist")
    at_snr = [replace(sweep, snrs=[snr]).trials(speech) for snr in TARGET_SNRS]

    def lowest(trials: tuple[Trial, ...]) -> Needed:
        assessed = cache(lambda at: assess(trials[at]))

        def crossing(figure: str) -> float | None:
            def holds(at: int) -> bool:
                return bool(assessed(at).in_range and getattr(assessed(at), figure) >= target)

            at = bisect.bisect_left(range(len(trials)), True, key=holds)
            return trials[at].condition.snr if at < len(trials) else None

        # Over one range, the searches share their first steps, and their results keep their order.
        low, snr, high = map(crossing, ("high", "accuracy", "low"))
        return Needed(**vars(replace(trials[0].condition, snr=snr)), low=low, high=high)

    return shared_out(lowest, list(zip(*at_snr, strict=True)), "Finding the SNR")
