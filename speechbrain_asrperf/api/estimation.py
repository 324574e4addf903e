"""``estimate``: how accurate will it be?"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Unpack

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.calibration import method_of, predict
from speechbrain_asrperf.estimation.conditions import Condition, Trial
from speechbrain_asrperf.estimation.prediction import choose_estimator
from speechbrain_asrperf.estimation.rehearsal import WeakEntry
from speechbrain_asrperf.estimation.scenes import Scenes, read_scenes
from speechbrain_asrperf.files import DATA, PathLike
from speechbrain_asrperf.options import AudioOptions, Options, given
from speechbrain_asrperf.progress import progress

EXAMPLE = {"words": DATA / "commands.txt", "noise": "pink", "snr": (None, 20, 10, 0)}
TARGET_SNRS = range(-10, 41)


@dataclass(frozen=True, kw_only=True)
class ConditionEstimate(Condition):
    """The estimate for one condition. Without a calibration, the predicted figures are None.

    Attributes
    ----------
    accuracy, low, high
        Word accuracy in percent, and its 90% interval.
    in_range
        Whether the calibration was fitted on input like this. If not, the interval is 0 to 100.
    delay_ms
        The median delay of the degraded audio, which was removed.
    weakest
        From rehearsal, the words that cause the most errors.
    """

    cd_speech: float
    cd_nonspeech: float
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    in_range: bool | None = None
    delay_ms: float
    weakest: list[WeakEntry]


@dataclass(frozen=True)
class Estimate(Result):
    """The result of `estimate`.

    Attributes
    ----------
    needed
        With a `target`: each noise, room and denoiser at the lowest whole SNR that holds it. The
        SNR is None if none up to 40 dB does.
    """

    recogniser: str
    calibration: str | None
    method: str
    conditions: list[ConditionEstimate]
    target: float | None
    needed: list[Condition]


@with_warnings
def estimate(
    *,
    method: str | None = None,
    calibration: PathLike | None = None,
    target: float | None = None,
    **options: Unpack[Options],
) -> Estimate:
    """Estimate word accuracy in each condition, without decoding.

    With no task and no condition, this runs a built-in example.

    Parameters
    ----------
    method
        ``rehearsal`` or ``cepstral``. By default, the more accurate one that the inputs allow.
    calibration
        A file from `calibrate`. By default, the built-in one for the recogniser.
    target
        An accuracy in percent, for which to find the lowest SNR.
    options
        See `ModelOptions`, `TaskOptions` and `AudioOptions`.
    """
    chosen = given(options, Options)
    if target is not None and not 0 < target < 100:
        raise InputError(f"--target is an accuracy between 0 and 100, not {target:g}")
    if not chosen.keys() & {"words", "lm", "text", "model", *AudioOptions.__annotations__}:
        chosen = (EXAMPLE if calibration is None else {"noise": "pink"}) | chosen
    recogniser, name, fitted = setup.calibrated_recogniser(chosen, calibration)
    listener = setup.at_task(setup.idle_listener(recogniser, chosen), chosen)
    scenes = read_scenes(chosen, recogniser, listener.connected)
    estimator = None
    if fitted:
        estimator, task_features = choose_estimator(
            fitted, listener, method, scenes.built_in, scenes.trials
        )
    method = method_of(estimator) if estimator else "cepstral"

    def assess(trial: Trial, quiet: bool = False) -> ConditionEstimate:
        seen = listener.observe(
            trial, method == "rehearsal", estimator.settings if estimator else {}
        )
        result = ConditionEstimate(
            **vars(trial.condition),
            cd_speech=seen.features["cd_speech"],
            cd_nonspeech=seen.features["cd_nonspeech"],
            delay_ms=seen.delay_ms,
            weakest=seen.weakest,
        )
        if estimator is None:
            return result
        p = predict(estimator, task_features | seen.features)
        if p.outside and not quiet:
            note(
                f"The calibration was not fitted on such {listing(p.outside)}: "
                "trust no figure that is marked out of range."
            )
        return replace(result, accuracy=p.accuracy, low=p.low, high=p.high, in_range=not p.outside)

    needed = []
    if target is not None and estimator is not None:
        needed = _needed(scenes, lambda trial: _holds(assess(trial, quiet=True), target))
    conditions = [assess(trial) for trial in progress(scenes.trials, "Estimating")]
    return Estimate(
        name, fitted.name if fitted and estimator else None, method, conditions, target, needed
    )


def _holds(result: ConditionEstimate, target: float) -> bool:
    return bool(result.in_range and (result.accuracy or 0) >= target)


def _needed(scenes: Scenes, holds: Callable[[Trial], bool]) -> list[Condition]:
    """Bisect the SNR for each noise, room and denoiser."""
    sweep, speech = scenes.sweep, scenes.speech
    if sweep is None or speech is None:
        raise InputError("--target varies the SNR, so it needs --noise, not pairs that exist")
    at_snr = [replace(sweep, snrs=[snr]).trials(speech) for snr in TARGET_SNRS]
    needed = []
    for trials in progress(list(zip(*at_snr, strict=True)), "Finding the SNR"):
        at = bisect.bisect_left(trials, True, key=holds)
        needed.append(
            trials[at].condition if at < len(trials) else replace(trials[0].condition, snr=None)
        )
    return needed
