"""``rank-lms``: which language model will decode best?"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from speechbrain_asrperf.api.extraction import phone_model_of
from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import InputError, collecting_notes, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.calibration import SAWER_ALONE, predict
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.files import PathLike, opened
from speechbrain_asrperf.language.perplexity import LexicalMeasures, lexical_measures
from speechbrain_asrperf.language.text import TextSource, read_lines
from speechbrain_asrperf.options import ModelOptions, given
from speechbrain_asrperf.progress import progress


@dataclass(frozen=True)
class RankedModel(LexicalMeasures, Result):
    """One language model. Rates are percentages.

    Attributes
    ----------
    word_error_rate
        Predicted for clean speech; None without a calibration.
    approximate
        True for a binary model, which is asked about a shortlist of competitors only.
    gain, improvement
        Over the base model: log₂ of the ratio of acoustic perplexities, and the fall in SAWER.
    """

    path: str
    acoustic_perplexity: float
    sawer: float
    word_error_rate: float | None
    approximate: bool
    gain: float | None = None
    improvement: float | None = None


@dataclass(frozen=True)
class Ranking(Result):
    """The result of `rank_lms`. The `models` are in order of SAWER, best first."""

    recogniser: str
    calibration: str | None
    models: list[RankedModel]


@with_warnings
def rank_lms(
    lms: PathLike | Sequence[PathLike],
    text: TextSource,
    *,
    base: PathLike | None = None,
    calibration: PathLike | None = None,
    acoustic_scale: float | None = None,
    smoothing: float | None = None,
    speech: Any = None,
    **options: Unpack[ModelOptions],
) -> Ranking:
    """Rank language models on a sample of what will be said. One is in memory at a time.

    Unknown words count as errors in SAWER, so models with different vocabularies compare fairly.

    Parameters
    ----------
    base
        A model to report gain and improvement over. It is ranked with the others.
    acoustic_scale, smoothing, speech
        As in `confusions`.
    """
    chosen = given(options, ModelOptions)
    listed = [lms] if isinstance(lms, str | os.PathLike) else list(lms)
    paths = list(dict.fromkeys(str(path) for path in (*listed, base) if path is not None))
    for path in paths:  # A typing slip should not wait for the models before it.
        with opened(path):
            pass
    if not isinstance(text, str | os.PathLike):
        text = read_lines(text, "the text")[1]
    recogniser, name, fitted = setup.calibrated_recogniser(chosen, calibration)
    if recogniser is None:
        raise InputError(f"the calibration is for {name}. Pass that recogniser with --model.")
    idle = setup.idle_listener(recogniser, chosen)
    phone_model = phone_model_of(idle, speech, chosen)

    estimator = next(iter(fitted.choices(True, False, SAWER_ALONE)), None) if fitted else None
    if fitted and not (estimator and recogniser.has_phone_model):
        estimator = None
        note(
            "No word error rate is predicted. That takes an English recogniser, calibrated on "
            "rows that include clean speech with four language models or more."
        )

    models = {}
    for path in progress(paths, "Ranking"):
        with collecting_notes() as notes:
            listener = setup.at_task(idle, chosen | {"lm": path, "text": text})
            assert listener.task
            result = listener.confusability(phone_model, acoustic_scale, smoothing)
            models[path] = RankedModel(
                **vars(lexical_measures(listener.task)),
                path=path,
                acoustic_perplexity=result.acoustic_perplexity,
                sawer=result.sawer,
                word_error_rate=_word_error_rate(estimator, listener) if estimator else None,
                approximate=result.approximate,
                warnings=notes,
            )
    ranked = sorted(models.values(), key=lambda model: model.sawer)
    if base is not None:
        ranked = [_over(model, models[str(base)]) for model in ranked]
    return Ranking(name, fitted.name if fitted and estimator else None, ranked)


def _word_error_rate(estimator: AccuracyEstimator, listener: Listener) -> float:
    prediction = predict(estimator, listener.task_features(estimator.inputs) | {"narrowband": 0.0})
    if prediction.outside:
        note(
            "The predicted word error rate is rough: "
            f"the calibration was not fitted on such {listing(prediction.outside)}."
        )
    return 100 - prediction.accuracy


def _over(model: RankedModel, base: RankedModel) -> RankedModel:
    gain = math.log2(base.acoustic_perplexity / model.acoustic_perplexity)
    return replace(model, gain=gain, improvement=base.sawer - model.sawer)
