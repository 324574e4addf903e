"""``confusions``: which entries will be mistaken for which?"""

from dataclasses import dataclass
from typing import Any, Unpack

from speechbrain_asrperf.api.extraction import phone_model_of
from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.confusability.metrics import Confusion
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.options import TaskOptions, given


@dataclass(frozen=True)
class Confusions(Result):
    """The result of `confusions`.

    Attributes
    ----------
    sawer
        The synthetic acoustic word error rate, in percent.
    approximate
        True for a binary language model, which is asked about a shortlist of competitors only.
    homophones
        Groups of entries that sound the same, among those that are said.
    pairs
        Most likely first.
    """

    recogniser: str
    sawer: float
    acoustic_perplexity: float
    approximate: bool
    homophones: list[list[str]]
    pairs: list[Confusion]


@with_warnings
def confusions(
    *,
    top: int = 3,
    acoustic_scale: float | None = None,
    smoothing: float | None = None,
    speech: Any = None,
    **options: Unpack[TaskOptions],
) -> Confusions:
    """Find, for each entry that is said, the `top` others that it is likeliest to be heard as.

    Parameters
    ----------
    acoustic_scale
        The exponent γ on normalised ξ. By default the recogniser's own, at the language weight.
    smoothing
        The floor ε in the sum over competitors. By default 0 for a list, and 1e-6 otherwise.
    speech
        Transcribed speech to estimate the phone model from.
    options
        See `ModelOptions` and `TaskOptions`.
    """
    chosen = given(options, TaskOptions)
    recogniser = setup.recogniser_of(chosen)
    listener = setup.at_task(setup.idle_listener(recogniser, chosen), chosen)
    if listener.task is None:
        raise InputError(
            f"{recogniser.name} has no vocabulary of its own. Pass --words, or --lm and --text."
        )
    model = phone_model_of(listener, speech, chosen)
    result = listener.confusability(model, acoustic_scale, smoothing, top)
    homophones = listener.vocabulary(model).homophones()
    figures = result.sawer, result.acoustic_perplexity, result.approximate
    return Confusions(recogniser.name, *figures, homophones, result.pairs)
