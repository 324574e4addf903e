"""From a recogniser and transcribed speech to a phone model, and keeping that between runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.alignment import Alignment, align
from speechbrain_asrperf.acoustics.kappa import FrameStatistics
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Recogniser, Transcribed
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.cache import cache_path, cached_arrays
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.lexicon import Lexicon

RARE_BELOW = 5
"""A word piece that was aligned less often than this is backed off to its letters."""
_METHOD_VERSION = 2  # Part of the cache key. Raise it when extraction changes.


def align_words(
    scores: torch.Tensor, topology: Topology, lexicon: Lexicon, words: Sequence[str]
) -> Alignment | None:
    """Align a transcript. None if a word has no pronunciation, or the words do not fit."""
    variants = [lexicon.pronounce(word) for word in words]
    return align(scores.numpy(), topology, variants, lexicon.separator) if all(variants) else None


def add_speech(
    statistics: FrameStatistics, recogniser: Recogniser, lexicon: Lexicon, speech: Transcribed
) -> None:
    """Align every utterance and add it to `statistics`."""
    unknown: dict[str, None] = {}
    total = failed = 0
    for wave, words in speech:
        missing = [word for word in words if not lexicon.pronounce(word)]
        scores = None if missing else recogniser.frame_scores(wave)
        total, unknown = total + 1, unknown | dict.fromkeys(missing)
        if scores is not None and (
            found := align_words(scores, recogniser.topology, lexicon, words)
        ):
            statistics.add(statistics.sum_utterance(scores, found))
        else:
            failed += 1
    message = f"{failed} of {total} utterances could not be aligned with their transcripts."
    if unknown:
        message += f" No pronunciation for {listing(unknown)}: is a --lexicon missing?"
    if failed == total:
        raise InputError(message)
    if 10 * failed > total:
        note(message)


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


def cached_alignments(
    recogniser: Recogniser,
    lexicon: Lexicon,
    utterances: Mapping[str, tuple[torch.Tensor, Sequence[str]]],
) -> dict[str, Alignment]:
    """Align waveforms with their words, once for each content. Those that fail are left out."""
    contents = (
        part
        for wave, words in utterances.values()
        for part in (wave.numpy(), [lexicon.pronounce(word) for word in words])
    )
    key = fingerprint(_METHOD_VERSION, recogniser.name, recogniser.topology, *contents)

    def make() -> dict[str, np.ndarray]:
        found = (
            align_words(recogniser.frame_scores(wave), recogniser.topology, lexicon, words)
            for wave, words in utterances.values()
        )
        rows = [[0 * x.states + at, x.states, x.segments] for at, x in enumerate(found) if x]
        return {"frames": np.hstack([np.empty((3, 0), np.int64), *rows])}

    owners, states, segments = cached_arrays(f"alignments-{key}", make)["frames"]
    return {
        name: Alignment(states[own], segments[own])
        for at, name in enumerate(utterances)
        if (own := owners == at).any()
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
