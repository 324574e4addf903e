"""``choose-wording`` and ``wake-words``: designing voice commands."""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.confusability.metrics import check_top
from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.hearing import Hearing
from speechbrain_asrperf.files import PathLike, check_output, write_text
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import TextSource, read_sentences
from speechbrain_asrperf.language.word_list import read_alternatives, read_word_list
from speechbrain_asrperf.options import SoundOptions, given
from speechbrain_asrperf.tuning.triggers import FalseAccepts, false_accepts
from speechbrain_asrperf.tuning.wording import MAX_WORDINGS, choose_wordings, list_error


@dataclass(frozen=True)
class Command:
    """The wording chosen for a command, its own SAWER in percent, and the wordings passed over."""

    wording: str
    sawer: float
    others: list[str]


@dataclass(frozen=True)
class Wording(Result):
    """The result of `choose_wording`. `first_sawer` is that of each command's first wording."""

    recogniser: str
    sawer: float
    first_sawer: float
    commands: list[Command]
    guessed: dict[str, str]


@dataclass(frozen=True)
class WakeWords(Result):
    """The result of `wake_words`. The `candidates` that are set off least come first."""

    recogniser: str
    candidates: list[FalseAccepts]
    guessed: dict[str, str]


@with_warnings
def choose_wording(
    words: TextSource, *, out: PathLike | None = None, **options: Unpack[SoundOptions]
) -> Wording:
    """Pick one wording for each command, so that the set has the lowest SAWER.

    Parameters
    ----------
    words
        A command a line, with its wordings between bars: ``lights on | illuminate``.
    out
        A file for the chosen list.
    options
        See `SoundOptions`.
    """
    chosen = given(options, SoundOptions)
    check_output(out, [words, *chosen.values()])
    hearing = Hearing(chosen)
    commands = read_alternatives(words, hearing.listener.tokenise)
    entries = list(dict.fromkeys(entry for wordings, _ in commands for entry in wordings))
    if (count := sum(len(wordings) for wordings, _ in commands)) > MAX_WORDINGS:
        raise InputError(f"there are {count:,} wordings; the limit is {MAX_WORDINGS:,}")
    task = Task.from_list(dict.fromkeys(entries, 1 / len(entries)))
    listener = replace(setup.able_to_say(hearing.listener, entries), task=task)
    _, rows_of = hearing.rows(listener)
    c = np.empty((len(entries), len(entries)), np.float32)
    for block in rows_of.blocks(range(len(entries))):
        c[block] = rows_of(block).numpy(force=True)

    numbers = [[task.model.index[entry] for entry in wordings] for wordings, _ in commands]
    weights = np.array([weight or 1.0 for _, weight in commands])
    weights /= weights.sum()
    best = choose_wordings(c, weights, numbers, listener.seed)
    if twice := [entries[number] for number in np.flatnonzero(np.bincount(best) > 1)]:
        raise InputError(f"two commands would both be {listing(twice)}. Give them other wordings.")
    errors, first = (100 * list_error(c, weights, x) for x in (best, [n[0] for n in numbers]))
    picked = [
        Command(entries[number], error, [x for x in wordings if x != entries[number]])
        for number, error, (wordings, _) in zip(best, errors.tolist(), commands, strict=True)
    ]
    if out is not None:
        lines = zip(picked, commands, strict=True)
        write_text(out, "".join(x.wording + f"\t{w:g}" * bool(w) + "\n" for x, (_, w) in lines))
    figures = float(errors @ weights), float(first @ weights)
    return Wording(hearing.recogniser.name, *figures, picked, listener.lexicon.guesses())


@with_warnings
def wake_words(
    words: TextSource, text: TextSource, *, top: int = 5, **options: Unpack[SoundOptions]
) -> WakeWords:
    """Rank candidate wake `words` by how much of a `text` of everyday speech would set them off.

    Parameters
    ----------
    top
        How many of each candidate's triggers to list.
    options
        See `SoundOptions`.
    """
    check_top(top)
    hearing = Hearing(given(options, SoundOptions))
    entries = list(read_word_list(words, hearing.listener.tokenise))
    listener = setup.able_to_say(hearing.listener, entries)
    said = read_sentences(text, listener.tokenise)
    found = false_accepts(hearing.pooled, entries, said, listener.lexicon, hearing.scale, top)
    ranked = sorted(found, key=lambda candidate: candidate.rate)
    return WakeWords(hearing.recogniser.name, ranked, listener.lexicon.guesses())
