"""From a recogniser and transcribed speech to a phone model, and keeping that between runs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from itertools import batched
from typing import Any

from speechbrain_asrperf.acoustics.kappa import FrameStatistics, Sums
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Recogniser, Transcribed
from speechbrain_asrperf.acoustics.transcripts import (
    NO_FIT,
    Excerpt,
    Fit,
    aligned,
    can_align,
    excerpts,
    misfits,
    no_better_than_chance,
)
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.cache import cache_path
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.lexicon import Lexicon

RARE_BELOW = 5
"""A word piece that was aligned less often than this is backed off to its letters."""
_METHOD_VERSION = 2  # Part of the cache key. Raise it when extraction changes.
_JUDGED_TOGETHER = 50
_MOST_PIECES = 60  # Of one recording. The longer its transcript, the more each costs to place.


def add_speech(
    statistics: FrameStatistics,
    recogniser: Recogniser,
    lexicon: Lexicon,
    speech: Transcribed,
    judge: bool = True,
) -> None:
    """Align the speech and add it to `statistics`: if `judge`, only where its words fit."""
    unknown: dict[str, None] = {}

    def summed(said: Excerpt) -> tuple[Sums | None, Fit]:
        unknown.update(dict.fromkeys(lexicon.missing(said.words)))
        if not can_align(lexicon, said.words):
            return None, Fit()
        scores = recogniser.frame_scores(said.wave)
        found, fit = aligned(scores, recogniser.topology, lexicon, said, judge)
        return statistics.sum_utterance(scores, found) if found else None, fit

    recordings = (excerpts("", wave, words) for wave, words in speech)
    pieces = (said for some in recordings for said in some[:: math.ceil(len(some) / _MOST_PIECES)])
    fits: list[Fit] = []
    added = 0
    for batch in batched(map(summed, pieces), _JUDGED_TOGETHER, strict=False):
        fits += (new := [fit for _, fit in batch])
        for (sums, _), misfit in zip(batch, misfits(new), strict=True):
            if sums and not misfit:
                statistics.add(sums)
                added += 1
    failed = len(fits) - added
    message = f"{failed} of {len(fits)} utterances could not be aligned with their transcripts."
    if unknown:
        message += f" No pronunciation for {listing(unknown)}: is a --lexicon missing?"
    if not added:
        raise InputError(message)
    if 10 * failed > len(fits):
        note(message)
    if no_better_than_chance(fits):
        note(NO_FIT)


def described(recogniser: Recogniser) -> dict[str, Any]:
    """Return what lets a saved phone model stand in for its recogniser."""
    units = recogniser.units
    return {
        "recogniser": recogniser.name,
        "english": recogniser.english,
        "weights": astuple(recogniser.weights),
        "acoustic_scale": recogniser.acoustic_scale,
        "units": {"kind": units.kind, "tokenizer": units.tokenizer, "entries": units.entries},
    }


def coverage(statistics: FrameStatistics, units: Units) -> dict[str, Any]:
    """Return the units that were never seen, and the letters that stand in for rare pieces."""
    rare = statistics.rare_phones(RARE_BELOW) if units.kind == "pieces" else []
    return {
        "unseen": [
            phone for phone in statistics.rare_phones() if phone != statistics.topology.blank
        ],
        "rewrites": {piece: letters for piece in rare if (letters := units.letters_of(piece))},
    }


def cached(recogniser: Recogniser, make: Callable[[], PhoneModel]) -> PhoneModel:
    """Return a recogniser's default phone model, made once for each content of the model."""
    key = fingerprint(_METHOD_VERSION, recogniser.topology, described(recogniser))
    path = cache_path(f"phones-{key}.npz")
    with suppress(InputError):
        return PhoneModel.load(path)
    model = make()
    with suppress(InputError):  # A cache that cannot be written only costs time.
        model.save(path)
    return model
