"""``perplexity``: the lexical measures of a task. Nothing here imports torch."""

from dataclasses import dataclass

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.perplexity import LexicalMeasures, lexical_measures
from speechbrain_asrperf.language.task import general_english, read_task
from speechbrain_asrperf.language.text import TextSource


@dataclass(frozen=True)
class Perplexity(LexicalMeasures, Result):
    """The result of `perplexity`."""


@with_warnings
def perplexity(
    *,
    words: TextSource | None = None,
    lm: PathLike | None = None,
    text: TextSource | None = None,
    keep_case: bool = False,
) -> Perplexity:
    """Measure a list of `words`, or the model `lm` (by default general English) on `text`.

    Examples
    --------
    >>> round(perplexity(words=["on", "off", "stop"]).smr_perplexity, 6)
    3.0
    """
    if words is None and lm is None:
        lm, sample = general_english()
        text = sample if text is None else text
    return Perplexity(**vars(lexical_measures(read_task(words, lm, text, keep_case))))
