"""Speech whose utterances are far longer or shorter than the task's.

An SNR, a denoiser's guess at the noise, and a recogniser's normalisation all hold for an utterance.
So a word fares otherwise in a sentence than alone. The constants come from the fitting side.
"""

import math
import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.acoustics.utterances import Utterance
from speechbrain_asrperf.audio.io import HOP
from speechbrain_asrperf.audio.isolating import PAUSE, room_tone, set_apart
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.errors import collecting_notes, note
from speechbrain_asrperf.estimation.conditions import Speech, Trial
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.probe import LEAST_PHONES, CannotRehearse
from speechbrain_asrperf.estimation.probing import make_probe

_UNLIKE = 3.0  # As a ratio of the words in an utterance.
_SENTENCE = 9  # Words. Longer lines of a text make no more difference.
_DOUBT = 6.0
_SHORTEST = 3  # In phones. Shorter words are mostly slurred.
_MOST_WORDS = 300


def length_doubt(listener: Listener, recordings: Sequence[Recording]) -> float:
    """Return the error, in points, of sentences for a list, or of single words for sentences."""
    counts = [len(listener.tokenise(one.text)) for one in recordings if one.text]
    if not ((task := listener.task) and any(counts)):
        return 0.0
    lengths = [len(" ".join(sentence).split()) for sentence in task.sentences]
    own, usual = np.mean(counts), np.average(lengths, weights=task.counts)
    unlike = own > _UNLIKE * usual if task.isolated else own * _UNLIKE < min(usual, _SENTENCE)
    return _DOUBT * bool(unlike)


def single_words(listener: Listener, trial: Trial) -> Speech | None:
    """Return words from a trial's English sentences, if the task is a list and there are enough."""
    english = listener.recogniser and listener.recogniser.english
    if listener.connected or not (english and length_doubt(listener, trial.recordings)):
        return None
    model = SphinxRecogniser()  # It knows where words end, as a CTC model does not.
    try:
        with collecting_notes() as notes:
            probe = make_probe(trial, model, model.lexicon(), model.phone_model, listener.tokenise)
    except CannotRehearse:
        return None
    positions = {recording.id: at for at, recording in enumerate(trial.recordings)}
    words = [
        word
        for said in probe.utterances
        for wave in [trial.clean(positions[said.id])[slice(*said.span)]]
        for word in _words(said, wave, probe.splicer.pause_states)
    ]
    if math.isinf(probe.doubt) or sum(phones for _, phones in words) < LEAST_PHONES:
        return None
    for text in notes:
        note(text)
    return Speech([x for x, _ in random.Random(0).sample(words, min(len(words), _MOST_WORDS))])


def _words(
    said: Utterance, wave: torch.Tensor, pause_states: Sequence[int]
) -> Iterator[tuple[Recording, int]]:
    """Yield the longer words of an utterance, each with the number of its phones."""
    in_pause = np.isin(said.alignment.states, pause_states)
    longest = np.unique_counts(said.alignment.segments[in_pause]).counts.max(initial=3)
    pause, speech = room_tone(wave, min(int(longest) * HOP, PAUSE)), said.alignment.part(~in_pause)
    for place in np.unique(speech.words):
        word = speech.part(speech.words == place)
        if (phones := len(np.unique(word.segments))) >= _SHORTEST:
            alone = set_apart(wave, word.frames[0], word.frames[-1] + 1, pause)
            key = f"{said.id} at {said.span[0] + word.frames[0] * HOP}"
            yield Recording(key, alone, said.transcript[place]), phones
