"""``rank-lms``: which language model will decode best?"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Unpack

import numpy as np

from speechbrain_asrperf.api.results import Result, with_report, with_warnings
from speechbrain_asrperf.confusability.metrics import error_terms
from speechbrain_asrperf.confusability.sentences import MISHEARD
from speechbrain_asrperf.errors import InputError, collecting_notes, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.dictation import ErrorRates
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.hearing import CLEAN, Hearing
from speechbrain_asrperf.files import PathLike, paths_of
from speechbrain_asrperf.language.perplexity import LexicalMeasures, lexical_measures
from speechbrain_asrperf.language.text import TextSource, read_lines
from speechbrain_asrperf.options import SoundOptions, given
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.tuning.comparing import CostlyWord, costly_words, interval, resampled_rates


@dataclass(frozen=True, kw_only=True)
class RankedModel(Condition, LexicalMeasures, Result):
    """One language model, in one condition and at one language weight. Rates are percentages.

    Attributes
    ----------
    word_error_rate
        Predicted for the `speech`, or else for clear speech. None without a calibration for this
        recogniser and weight.
    approximate
        True for a binary model, which is asked about a shortlist of competitors only.
    score, low, high
        What it is ranked by, with a 90% interval over resampled text. That is `word_error_rate`,
        or else the expected errors that it would be predicted from.
    behind_low, behind_high, tied
        The same for its distance behind the best, and whether that may be nothing.
    gain, improvement
        Over the base model: log₂ of the ratio of acoustic perplexities, and the fall in SAWER.
    """

    path: str
    lm_weight: float
    acoustic_perplexity: float
    sawer: float
    word_error_rate: float | None = None
    approximate: bool
    score: float = 0.0
    low: float = 0.0
    high: float = 0.0
    behind_low: float = 0.0
    behind_high: float = 0.0
    tied: bool = True
    gain: float | None = None
    improvement: float | None = None
    costly_words: list[CostlyWord]

    def condition(self) -> Condition:
        return Condition(self.noise, self.snr, self.room, self.denoiser)


@dataclass(frozen=True)
class Ranking(Result):
    """The result of `rank_lms`. The `models` are best first, in each weight and condition."""

    recogniser: str
    calibration: str | None
    models: list[RankedModel]

    def groups(self) -> dict[str, list[RankedModel]]:
        """Return each ranking under a label, which is empty for one weight in clean speech."""
        noisy = any(model.condition() != Condition() for model in self.models)
        weighed = len({model.lm_weight for model in self.models}) > 1

        def label(model: RankedModel) -> str:
            parts = [str(model.condition())] * noisy + [f"weight {model.lm_weight:g}"] * weighed
            return ", ".join(parts)

        return {name: list(models) for name, models in groupby(self.models, label)}


class _Judged(NamedTuple):
    """A model before it is ranked. The `rates` are on the text, and then on each resampling."""

    model: RankedModel
    rates: Mapping[str, np.ndarray]
    uncalibrated: np.ndarray | None
    accuracy: float | None


@with_report
@with_warnings
def rank_lms(  # type: ignore[misc]
    lms: PathLike | Sequence[PathLike],
    text: TextSource,
    *,
    base: PathLike | None = None,
    calibration: PathLike | None = None,
    lm_weight: float | Sequence[float] | None = None,
    report: PathLike | None = None,
    **options: Unpack[SoundOptions],
) -> Ranking:
    """Rank language models on a sample of what will be said. One is in memory at a time.

    Parameters
    ----------
    base
        A model to report gain and improvement over. It is ranked with the others.
    lm_weight
        One or several. The models are ranked at each.
    report
        An HTML page to write.
    options
        See `SoundOptions`.
    """
    chosen = given(options, SoundOptions)
    paths = paths_of(lms, "language models")
    paths = paths if base is None else paths_of([*paths, base], "")
    if not isinstance(text, str | os.PathLike):
        text = read_lines(text, "the text")[1]
    recogniser, name, fitted = setup.calibrated_recogniser(chosen, calibration)
    if recogniser is None:
        raise InputError(f"the calibration is for {name}. Pass that recogniser with --model.")
    hearing = Hearing(chosen, setup.idle_listener(recogniser, chosen))
    weights = [recogniser.weights.lm_weight] if lm_weight is None else np.ravel(lm_weight).tolist()
    if not weights or (len(weights) > 1 and "acoustic_scale" in chosen):
        raise InputError("--lm-weight needs a number, and just one beside --acoustic-scale")
    if len(weights) > 1:
        note("Compare models at one weight. The scores grow with it, and cannot choose it.")
    weighted = [setup.weighted(hearing.listener, {"lm_weight": x}) for x in dict.fromkeys(weights)]
    _ = hearing.by_condition  # Now, because its notes belong to no one model.
    rates = ErrorRates(fitted, hearing) if fitted else None
    predicting = [rates if rates and rates.covers(idle) else None for idle in weighted]

    def judge(path: str) -> list[_Judged]:
        with collecting_notes() as notes:
            task = setup.at_task(hearing.listener, chosen | {"lm": path, "text": text}).task
            return [
                judged
                for idle, predictor in zip(weighted, predicting, strict=True)
                for judged in _judged(path, replace(idle, task=task), hearing, predictor, notes)
            ]

    models = [
        model
        for group in zip(*map(judge, progress(paths, "Ranking")), strict=True)
        for model in _ranked(group, rates, None if base is None else paths.index(str(base)))
    ]
    predicted = any(model.word_error_rate is not None for model in models)
    return Ranking(name, fitted.name if fitted and predicted else None, models)


def _judged(
    path: str, listener: Listener, hearing: Hearing, rates: ErrorRates | None, notes: list[str]
) -> Iterator[_Judged]:
    """Judge one model, at one weight, in each condition."""
    task, weights = listener.task, listener.weights
    assert task and weights
    lexical, accuracies = lexical_measures(task), rates.accuracies(listener) if rates else {}
    scale, smoothing = (hearing.options.get(name) for name in ("acoustic_scale", "smoothing"))
    fitted_on = rates.weighing if rates else None
    weighing = fitted_on or MISHEARD
    for condition, sounds in hearing.by_condition.items():
        heard = listener.confusability(sounds, scale, smoothing)
        calibrated = condition == CLEAN and condition in accuracies
        right = (listener.confusability(listener.phone_model) if calibrated else heard).right
        resampled = resampled_rates(task, error_terms(task, right), listener.seed)
        if fitted_on or not calibrated:
            sample, errors = listener.sentence_errors(
                weighing, *((listener.phone_model,) if calibrated else (sounds, scale))
            )
            resampled |= resampled_rates(sample, {weighing: errors}, listener.seed)
        model = RankedModel(
            **vars(lexical),
            **vars(condition),
            path=path,
            lm_weight=weights.lm_weight,
            acoustic_perplexity=heard.acoustic_perplexity,
            sawer=heard.sawer,
            approximate=heard.approximate,
            costly_words=costly_words(task, heard.right),
            warnings=notes,
        )
        yield _Judged(model, resampled, resampled.get(weighing), accuracies.get(condition))


def _ranked(
    group: Sequence[_Judged], rates: ErrorRates | None, base: int | None
) -> list[RankedModel]:
    """Order the models of one weight and condition. `base` is a position among them."""
    models, resampled, uncalibrated, accuracies = zip(*group, strict=True)
    predictor = None if None in accuracies else rates
    scores = predictor.together(resampled, accuracies) if predictor else uncalibrated
    order = sorted(range(len(models)), key=lambda at: (scores[at][0], models[at].sawer))
    ranked = []
    for at in order:
        score, (low, high) = float(scores[at][0]), interval(scores[at])
        model = replace(models[at], score=score, low=low, high=high)
        low, high = interval(scores[at] - scores[order[0]])
        model = replace(model, behind_low=low, behind_high=high, tied=low <= 1e-9)
        if predictor:
            model = replace(model, word_error_rate=score)
        if base is not None:
            gain = math.log2(models[base].acoustic_perplexity / model.acoustic_perplexity)
            model = replace(model, gain=gain, improvement=models[base].sawer - model.sawer)
        ranked.append(model)
    return ranked
