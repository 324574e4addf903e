"""From a trial's clean speech to a probe: finding its words, and aligning them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.transcripts import (
    NO_FIT,
    Excerpt,
    can_align,
    misfits,
    no_better_than_chance,
)
from speechbrain_asrperf.acoustics.utterances import cached_utterances
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.cache import cached_arrays
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.kind import Kind
from speechbrain_asrperf.estimation.probe import CannotRehearse, Probe, sample_speech
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import Task, read_language_model
from speechbrain_asrperf.language.text import Tokeniser

_ENOUGH_SECONDS = 60
_MAKESHIFT = 4.0
"""The `doubt` of utterances that were cut or transcribed here. It is from the fitting side."""
_SCATTER = 110.0
"""Samples of n phones differ by `_SCATTER` / √n points there."""
_PLENTY, _PLENTY_DICTATED = 600, 1500
"""A fit's error covers samples as large as its own, and those of dictation are larger."""


def make_probe(
    trial: Trial,
    recogniser: Recogniser,
    lexicon: Lexicon,
    model: PhoneModel,
    tokenise: Tokeniser | None,
) -> Probe:
    """Align a sample of the speech with its transcripts, or without `tokenise` with those heard."""
    if tokenise:
        sample = _transcribed(trial, tokenise, lexicon)
    else:
        sample = _decoded(sample_speech(trial, None, lambda _: True), recogniser, lexicon)
    judge = bool(tokenise) and not trial.trusted
    found = cached_utterances(recogniser, lexicon, sample, judge)
    fits = [fit for _, fit in found]
    kept, wrong = [], dict[str, None]()
    for said, (parts, _), misfit in zip(sample, found, misfits(fits), strict=True):
        if misfit:
            wrong[said.id] = None
        else:
            kept += parts
    if wrong:
        note(f"Rehearsal leaves out speech that its transcript does not fit, in {listing(wrong)}.")
    probe = Probe(kept, recogniser.topology, model, lexicon)
    if no_better_than_chance(fits):
        note(NO_FIT)
        probe.doubt = math.inf
    else:
        probe.doubt = _MAKESHIFT * (not (tokenise and all(said.whole for said in sample)))
    return probe


def sample_doubt(probe: Probe, kind: Kind) -> float:
    """Return the `doubt` of a probe of the user's speech, with that of its size."""
    plenty = _PLENTY_DICTATED if kind.dictation else _PLENTY
    scarcity = max(1 / probe.splicer.phones - 1 / plenty, 0)
    return math.hypot(probe.doubt, _SCATTER * scarcity**0.5)


def _transcribed(trial: Trial, tokenise: Tokeniser, lexicon: Lexicon) -> list[Excerpt]:
    """Phones are less sure beside an unknown word, so such speech is taken only if need be."""
    if not any(recording.text for recording in trial.recordings):
        raise CannotRehearse("the speech has no transcripts. --method rehearsal would make some.")
    sample = sample_speech(trial, tokenise, lambda x: all(map(lexicon.pronounce, x.words)))
    if sum(len(said.wave) for said in sample) >= _ENOUGH_SECONDS * SAMPLE_RATE:
        return sample
    return sample_speech(trial, tokenise, lambda x: can_align(lexicon, x.words))


def _decoded(sample: Sequence[Excerpt], recogniser: Recogniser, lexicon: Lexicon) -> list[Excerpt]:
    """Give each excerpt the words that are heard in it. It is decoded once for each content."""
    if recogniser.units.kind == "phones" and not recogniser.general_model:
        raise CannotRehearse(
            f"the speech needs transcripts: {recogniser.name} has no language model to make them"
        )

    def make() -> dict[str, np.ndarray]:
        general = recogniser.general_model
        task = Task.from_model(read_language_model(general), []) if general else None
        with recogniser.decoder(task, recogniser.lexicon(), recogniser.weights) as decode:
            return {"texts": np.array(decode([said.wave for said in sample]))}

    key = fingerprint(recogniser.name, *(said.wave.numpy() for said in sample))
    texts, tokenise = cached_arrays(f"transcripts-{key}", make)["texts"], Tokeniser(lexicon)
    return [
        replace(said, words=tokenise(text))
        for said, text in zip(sample, texts.tolist(), strict=True)
    ]
