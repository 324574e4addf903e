"""From a user's options to a recogniser at a task, and to its calibration."""

import math
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from speechbrain_asrperf.acoustics.recogniser import Recogniser, Weights, same_recogniser
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.sphinx.adapter import DEFAULT_NAME
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation.calibration import Calibration
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.guessing import can_guess, guess
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import general_english, read_task
from speechbrain_asrperf.language.text import Tokeniser
from speechbrain_asrperf.ranks import is_sharding

HOW_TO_CALIBRATE = (
    "To calibrate, run `asrperf measure ... --out rows.csv` on about 20 conditions, then "
    "`asrperf calibrate rows.csv --out calibration.json`, and pass --calibration calibration.json."
)
_HOW_TO_GUESS = " To have them guessed, install the 'g2p' extra: pip install gruut"
_LEAST_WORDS, _MOST_WORDS = 100, 2000  # Of transcripts that stand for what is said.


def device_of(options: Mapping[str, Any]) -> str:
    """Return the device to compute on, once it is known to work."""
    device = str(options.get("device", "cpu"))
    if device == "cuda" and is_sharding() and (cards := torch.cuda.device_count()):
        device = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % cards}"
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot compute on {device!r}: {cause} Use --device cpu.") from error
    return device


def seed_of(options: Mapping[str, Any]) -> int:
    """Return the seed as NumPy takes it."""
    return int(options.get("seed", 0)) % 2**64


def recogniser_of(options: Mapping[str, Any]) -> Recogniser:
    """Load the recogniser that the options name."""
    return load_recogniser(options.get("model"), options.get("language"), device_of(options))


def idle_listener(recogniser: Recogniser | None, options: Mapping[str, Any]) -> Listener:
    """Set a recogniser up with its lexicon and weights, but no task. None is an outside one."""
    keep_case, lexicon, weights = options.get("keep_case", False), Lexicon(), None
    if recogniser is not None:
        lexicon = recogniser.lexicon(keep_case, options.get("lexicon"))
        if not lexicon.entries and not lexicon.spell:
            raise InputError(
                f"the built-in dictionary is for English in ARPAbet, which {recogniser.name} does "
                "not use. Pass its pronunciations with --lexicon."
            )
        weights = recogniser.weights
    tokenise = Tokeniser(lexicon, keep_case=keep_case)
    where = seed_of(options), device_of(options)
    return weighted(Listener(recogniser, None, lexicon, weights, tokenise, *where), options)


def weighted(listener: Listener, options: Mapping[str, Any]) -> Listener:
    """Give a listener the options' language weight and word bonus."""
    if listener.weights is None:
        return listener
    weights = Weights(**{k: options.get(k, own) for k, own in vars(listener.weights).items()})
    if not (0 < weights.lm_weight <= 100 and math.fabs(weights.word_bonus) <= 50):
        raise InputError("--lm-weight must lie in (0, 100], and --word-bonus within ±50")
    return replace(listener, weights=weights)


def at_task(listener: Listener, options: Mapping[str, Any]) -> Listener:
    """Give a listener the options' task. If they name none, that is its general model, if any."""
    words, lm, text = (options.get(name) for name in ("words", "lm", "text"))
    if words is None and lm is None:
        if not (listener.recogniser and (lm := listener.recogniser.general_model)):
            return listener
        text = general_english()[1] if text is None else text
    task = read_task(words, lm, text, options.get("keep_case", False), listener.lexicon)
    if task.isolated:
        listener = able_to_say(listener, task.model.words)
    return replace(listener, task=task)


def text_from(transcripts: Sequence[str], listener: Listener) -> list[str] | None:
    """Return a sample of transcripts, unless they are too few or mostly not the lexicon's words."""
    lines, words = [], list[str]()
    for text in random.Random(0).sample(transcripts, len(transcripts)):
        if said := listener.tokenise(text)[: _MOST_WORDS - len(words)]:
            lines.append(" ".join(said))
            words += said
    known = sum(word in listener.lexicon for word in words)
    return lines if known >= max(_LEAST_WORDS, len(words) / 2) else None


def able_to_say(listener: Listener, entries: Sequence[str], insist: bool = True) -> Listener:
    """Add guesses for the words that have no pronunciation. If any is left, `insist` refuses it."""
    recogniser, lexicon = listener.recogniser, listener.lexicon
    if not recogniser or not (missing := lexicon.missing(entries)):
        return listener
    guessable = recogniser.english and not lexicon.spell and recogniser.units.look_english
    if guessable and can_guess() and (guesses := guess(missing, recogniser.units.symbols)):
        shown = listing([f"{word}: {' '.join(phones)}" for word, phones in guesses.items()], 20)
        note(f"These pronunciations are guessed. Correct any with --lexicon: {shown}.")
        added = {word: [phones] for word, phones in guesses.items()}
        lexicon = replace(lexicon.extended(added), guessed=tuple(guesses))
    if insist:
        lexicon.require(missing, _HOW_TO_GUESS * (guessable and not can_guess()))
    return replace(listener, lexicon=lexicon)


def calibrated_recogniser(
    options: Mapping[str, Any], path: PathLike | None
) -> tuple[Recogniser | None, str, Calibration | None]:
    """Return the recogniser (None for an outside one), its name and its calibration, if any.

    A calibration given without a model says which recogniser is meant.
    """
    calibration = None if path is None else Calibration.load(path)
    if calibration and "model" not in options and calibration.recogniser != DEFAULT_NAME:
        return None, calibration.recogniser, calibration
    recogniser = recogniser_of(options)
    if calibration and not same_recogniser(calibration.recogniser, recogniser.name):
        raise InputError(
            f"{path} was fitted for {calibration.recogniser}, not for {recogniser.name}. "
            + HOW_TO_CALIBRATE
        )
    if not (calibration := calibration or Calibration.shipped_for(recogniser.name)):
        note(f"{recogniser.name} has no calibration, so nothing is predicted. {HOW_TO_CALIBRATE}")
    return recogniser, recogniser.name, calibration
