"""``tune-lm`` and ``grow-vocab``: writing a language model that is heard better."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Unpack

import numpy as np

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import InputError, collecting_notes, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.hearing import Hearing
from speechbrain_asrperf.files import PathLike, check_output, paths_of
from speechbrain_asrperf.language.arpa import write_arpa
from speechbrain_asrperf.language.ngram import BackoffModel, Sentences
from speechbrain_asrperf.language.perplexity import lexical_measures
from speechbrain_asrperf.language.task import Task, read_language_model
from speechbrain_asrperf.language.text import UNKNOWN, TextSource, Tokeniser, read_sentences
from speechbrain_asrperf.language.word_list import read_word_list
from speechbrain_asrperf.options import SoundOptions, given
from speechbrain_asrperf.tuning.growing import SURCHARGES, best_additions
from speechbrain_asrperf.tuning.rewriting import mixed, widened
from speechbrain_asrperf.tuning.training import OBJECTIVES, PENALTIES, Trainer, perplexity_weights


@dataclass(frozen=True)
class Figures:
    """A model on the text that it was improved on, which flatters it. Rates are percentages."""

    perplexity: float
    oov_rate: float
    acoustic_perplexity: float
    sawer: float


@dataclass(frozen=True)
class Tuning(Result):
    """The result of `tune_lm`. `before` is the mixture with the least perplexity."""

    recogniser: str
    path: str
    objective: str
    penalty: float
    weights: dict[str, float]
    before: Figures
    after: Figures


@dataclass(frozen=True)
class Addition:
    """A word, how often the text has it, and the points of SAWER that it gained in its turn."""

    word: str
    count: int
    improvement: float


@dataclass(frozen=True)
class Growth(Result):
    """The result of `grow_vocab`. The words are in the order in which they were `added`."""

    recogniser: str
    path: str | None
    added: list[Addition]
    before: Figures
    after: Figures
    guessed: dict[str, str]


@with_warnings
def tune_lm(
    lms: PathLike | Sequence[PathLike],
    text: TextSource,
    out: PathLike,
    *,
    objective: str = "acoustic-perplexity",
    penalty: float | None = None,
    **options: Unpack[SoundOptions],
) -> Tuning:
    """Mix ARPA models, weight their words, and write the one model that is heard best on `text`.

    Parameters
    ----------
    objective
        ``acoustic-perplexity`` or ``sawer``.
    penalty
        The weight of the divergence from the starting model. A larger one changes it less.
    options
        See `SoundOptions`.
    """
    chosen, paths = given(options, SoundOptions), paths_of(lms, "language models")
    _check_objective(objective, OBJECTIVES)
    penalty = PENALTIES[objective] if penalty is None else penalty
    if not 0 <= penalty <= 1e6:
        raise InputError(f"--penalty must lie between 0 and a million, not {penalty:g}")
    check_output(out, [*paths, text, *chosen.values()])
    hearing = Hearing(chosen)
    models = [_read_listed(path, hearing) for path in paths]
    spellings = _spellings(models)
    sentences = read_sentences(text, Tokeniser(spellings, keep_case=chosen.get("keep_case", False)))
    models = [widened(model, list(spellings)) for model in models]
    tasks = [Task.from_model(model, sentences) for model in models]
    tasks[0].report_unknown_words()
    vocabulary, rows_of = hearing.rows(replace(hearing.listener, task=tasks[0]))
    trainer = Trainer(vocabulary, rows_of, hearing.smoothing(tasks[0]), objective, penalty)

    weights = perplexity_weights(tasks)
    model = mixed(models, weights)
    before = _figures(hearing, model, sentences)
    if len(models) > 1:
        weights = trainer.mixture_weights(tasks, weights)
        model = mixed(models, weights)
    model = trainer.word_weights(Task.from_model(model, sentences))
    after = _figures(hearing, model, sentences)
    write_arpa(out, model, list(spellings.values()))
    shares = dict(zip(paths, weights.tolist(), strict=True))
    return Tuning(hearing.recogniser.name, str(out), objective, penalty, shares, before, after)


@with_warnings
def grow_vocab(
    lm: PathLike,
    text: TextSource,
    *,
    candidates: TextSource | None = None,
    add: int | None = None,
    out: PathLike | None = None,
    objective: str = "sawer",
    **options: Unpack[SoundOptions],
) -> Growth:
    """Add words to an ARPA model, each time the one that lowers SAWER on `text` most.

    Parameters
    ----------
    candidates
        A list of words. By default, all that the text has and the model lacks.
    add
        The most words to add. By default, all that help.
    out
        A file for the new model.
    objective
        ``sawer``, or ``errors``, in which an unknown word also costs its neighbours.
    options
        See `SoundOptions`.
    """
    chosen = given(options, SoundOptions)
    _check_objective(objective, SURCHARGES)
    if add is not None and add < 1:
        raise InputError(f"--add is a number of words, not {add}")
    check_output(out, [lm, text, candidates, *chosen.values()])
    hearing = Hearing(chosen)
    model, listener = _read_listed(lm, hearing), hearing.listener
    tokenise = Tokeniser(model.index, listener.lexicon, keep_case=chosen.get("keep_case", False))
    sentences = read_sentences(text, tokenise)
    counts = Counter(word for words in sentences for word in words)
    offered = counts if candidates is None else read_word_list(candidates, tokenise)
    new = [word for word in offered if word not in model.index and word != UNKNOWN]
    if absent := [word for word in new if word not in counts]:
        note(
            f"These candidates are not words of the text, so they gain nothing: {listing(absent)}."
        )
    new = [word for word in new if word in counts]
    if candidates is not None:
        listener = setup.able_to_say(listener, new, insist=False)
    if mute := listener.lexicon.missing(new):
        note(f"These candidates have no pronunciation. Give it with --lexicon: {listing(mute)}.")
    tokens = counts.total() + len(sentences)
    log_probs = {w: math.log(counts[w] / tokens) for w in new if listener.lexicon.pronounce(w)}
    hearing.listener, added = listener, []

    if log_probs:
        task = Task.from_model(widened(model, [*model.words, *log_probs], log_probs), sentences)
        vocabulary, rows_of = hearing.rows(replace(listener, task=task))
        numbers = range(len(model.words), len(task.model.words))
        smoothing, surcharge = hearing.smoothing(task), SURCHARGES[objective]
        steps = best_additions(task, vocabulary, rows_of, numbers, smoothing, surcharge)
        named = ((task.model.words[number], gain) for number, gain in islice(steps, add))
        added = [Addition(word, counts[word], gain) for word, gain in named]
    grown = with_words(model, {x.word: log_probs[x.word] for x in added})
    before, after = (_figures(hearing, x, sentences) for x in (model, grown))
    if out is not None:
        write_arpa(out, grown, list(_spellings([model, grown]).values()))
    path, guesses = None if out is None else str(out), listener.lexicon.guesses()
    return Growth(hearing.recogniser.name, path, added, before, after, guesses)


def with_words(model: BackoffModel, log_probs: Mapping[str, float]) -> BackoffModel:
    """Return a normalised model that has these unigrams too."""
    return mixed([widened(model, [*model.words, *log_probs], log_probs)], np.ones(1))


def _check_objective(objective: str, known: Mapping[str, object]) -> None:
    if objective not in known:
        raise InputError(f"no objective {objective!r}. Choose from {listing(known)}.")


def _read_listed(path: PathLike, hearing: Hearing) -> BackoffModel:
    model = read_language_model(path, hearing.options.get("keep_case", False))
    if not isinstance(model, BackoffModel):
        raise InputError(f"{path} is a binary model, which cannot list its n-grams. Give its ARPA.")
    return model


def _spellings(models: Sequence[BackoffModel]) -> dict[str, str]:
    """Spell every word as the first model does, or in its case, so that its lexicon still fits."""
    first = {w: s for w, s in zip(models[0].words, models[0].spellings, strict=True) if w[0] != "<"}
    upper = "".join(first.values()).isupper()
    return {
        word: first.get(word, word.upper() if upper and word[0] != "<" else word)
        for model in models
        for word in model.words
    }


def _figures(hearing: Hearing, model: BackoffModel, sentences: Sentences) -> Figures:
    task = Task.from_model(model, sentences)
    listener = replace(hearing.listener, task=task)
    with collecting_notes():
        heard = listener.confusability(hearing.pooled, hearing.scale, hearing.smoothing(task))
    lexical = lexical_measures(task)
    return Figures(lexical.perplexity, lexical.oov_rate, heard.acoustic_perplexity, heard.sawer)
