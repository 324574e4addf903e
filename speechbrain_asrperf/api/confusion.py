"""``confusions``: which entries will be mistaken for which?"""

from dataclasses import dataclass
from typing import Unpack

from speechbrain_asrperf.api.results import Result, with_report, with_warnings
from speechbrain_asrperf.confusability.metrics import (
    Confusability,
    Confusion,
    check_top,
    confusability,
)
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.hearing import Hearing, as_spoken
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.text import TextSource, read_sentences
from speechbrain_asrperf.options import ConfusionOptions, given
from speechbrain_asrperf.tuning.collisions import Containment, containments, differing_phones
from speechbrain_asrperf.tuning.triggers import FalseAccepts, false_accepts


@dataclass(frozen=True)
class Collision(Confusion):
    """A confusion in the `condition` where it is likeliest.

    `phones` has each stretch in which the two differ, as spoken and as heard.
    """

    phones: list[list[str]]
    condition: str


@dataclass(frozen=True, kw_only=True)
class ConditionConfusability(Condition):
    """The figures of one condition."""

    sawer: float
    acoustic_perplexity: float


@dataclass(frozen=True)
class Confusions(Result):
    """The result of `confusions`.

    Attributes
    ----------
    sawer, acoustic_perplexity
        Those of the worst of the `conditions`. SAWER is in percent.
    approximate
        True for a binary language model, which is asked about a shortlist of competitors only.
    homophones
        Groups of entries that sound the same, among those that are said.
    pairs
        Most likely first.
    contained
        The entries of a list that lie inside another.
    guessed
        The words whose pronunciations are guesses, with their phones.
    false_accepts
        With `against`: how easily each entry is set off, the worst first.
    passed
        With `fail_above`: whether no pair and no trigger is more probable than that.
    """

    recogniser: str
    sawer: float
    acoustic_perplexity: float
    approximate: bool
    homophones: list[list[str]]
    pairs: list[Collision]
    conditions: list[ConditionConfusability]
    contained: list[Containment]
    guessed: dict[str, str]
    false_accepts: list[FalseAccepts]
    fail_above: float | None
    passed: bool | None


@with_report
@with_warnings
def confusions(
    *,
    top: int = 3,
    against: TextSource | None = None,
    fail_above: float | None = None,
    report: PathLike | None = None,
    **options: Unpack[ConfusionOptions],
) -> Confusions:
    """Find, for each entry that is said, the `top` others that it is likeliest to be heard as.

    Parameters
    ----------
    against
        Outside words or sentences, to find those that an entry of the list would be accepted for.
    fail_above
        A probability that no pair, and no false accept, may exceed.
    report
        An HTML page to write.
    options
        See `TaskOptions` and `SoundOptions`.
    """
    chosen = given(options, ConfusionOptions)
    check_top(top)
    if fail_above is not None and not (0 <= fail_above <= 1 and top):
        raise InputError(
            "--fail-above is a probability from 0 to 1, and needs a --top of 1 or more"
        )
    if against is not None and "words" not in chosen:
        raise InputError("--against is for a list of entries. Pass --words.")
    hearing = Hearing(chosen)
    listener = setup.at_task(hearing.listener, chosen)
    if (task := listener.task) is None:
        raise InputError(
            f"{hearing.recogniser.name} has no vocabulary of its own. "
            "Pass --words, or --lm and --text."
        )
    accepts = [] if against is None else _false_accepts(hearing, listener, against, top)
    vocabulary, smoothing = listener.vocabulary(hearing.clean), hearing.smoothing(task)
    results = {}
    for condition, sounds in hearing.by_condition.items():
        spoken, model = as_spoken(listener, sounds)
        results[condition] = confusability(
            model, task, spoken, hearing.scale, smoothing, top, shared=True
        )
    worst = max(results.values(), key=lambda result: result.sawer)
    pairs = _collisions(results, vocabulary, top)
    chances = [x.probability for x in pairs[:1]]
    chances += [trigger.probability for entry in accepts for trigger in entry.triggers]
    return Confusions(
        hearing.recogniser.name,
        worst.sawer,
        worst.acoustic_perplexity,
        worst.approximate,
        vocabulary.homophones(),
        pairs,
        conditions=[
            ConditionConfusability(
                **vars(c), sawer=x.sawer, acoustic_perplexity=x.acoustic_perplexity
            )
            for c, x in results.items()
        ],
        contained=containments(vocabulary) if task.isolated else [],
        guessed=listener.lexicon.guesses(),
        false_accepts=accepts,
        fail_above=fail_above,
        passed=None if fail_above is None else max(chances, default=0) <= fail_above,
    )


def _collisions(
    results: dict[Condition, Confusability], vocabulary: Vocabulary, top: int
) -> list[Collision]:
    found = [(pair, str(condition)) for condition, x in results.items() for pair in x.pairs]
    sounds = dict(zip(vocabulary.words, vocabulary.variants, strict=True))
    rivals: dict[str, set[str]] = {}
    collisions = []
    for pair, condition in sorted(found, key=lambda x: -x[0].probability):
        if len(kept := rivals.setdefault(pair.spoken, set())) < top and pair.heard not in kept:
            kept.add(pair.heard)
            phones = differing_phones(sounds[pair.spoken], sounds[pair.heard])
            collisions.append(Collision(**vars(pair), phones=phones, condition=condition))
    return collisions


def _false_accepts(
    hearing: Hearing, listener: Listener, against: TextSource, top: int
) -> list[FalseAccepts]:
    assert listener.task
    entries = listener.task.model.index
    outside = [x for x in read_sentences(against, listener.tokenise) if " ".join(x) not in entries]
    if not outside:
        raise InputError("every line of --against is an entry of the list")
    found = false_accepts(
        hearing.pooled, list(entries), outside, listener.lexicon, hearing.scale, top
    )
    return sorted(found, key=lambda entry: -entry.rate)
