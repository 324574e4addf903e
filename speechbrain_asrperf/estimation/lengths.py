"""Speech whose utterances are far longer or shorter than the task's.

An SNR, a denoiser's guess at the noise, and a recogniser's normalisation all hold for an utterance.
So a word fares otherwise in a sentence than alone. The constants come from the fitting side.
"""

import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import pad

from speechbrain_asrperf.acoustics.sphinx.adapter import SphinxRecogniser
from speechbrain_asrperf.acoustics.utterances import Utterance
from speechbrain_asrperf.audio.detection import Span
from speechbrain_asrperf.audio.io import HOP, SAMPLE_RATE
from speechbrain_asrperf.audio.isolating import PAUSE, quietest, set_apart
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.errors import collecting_notes, note
from speechbrain_asrperf.estimation.conditions import MIN_SECONDS, Pair, Speech, Trial, denoised
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.probe import LEAST_PHONES, CannotRehearse
from speechbrain_asrperf.estimation.probing import make_probe
from speechbrain_asrperf.language.task import Task

_UNLIKE = 3.0  # As a ratio of the words in an utterance.
_SENTENCE = 9  # Words. Longer lines of a text make no more difference.
_DOUBT = 6.0
_SHORTEST = 3  # In phones. Shorter words are mostly slurred.
_MOST_CUTS = 300


class _Cut(NamedTuple):
    """A `piece` of the recording `source`, with what `set_apart` takes to make it."""

    piece: Recording
    phones: int
    source: str
    span: Span
    quiet: Span | None


def length_doubt(listener: Listener, recordings: Sequence[Recording]) -> float:
    """Return the error, in points, of sentences for a list, or of single words for sentences."""
    counts = [len(listener.tokenise(one.text)) for one in recordings if one.text]
    if not ((task := listener.task) and any(counts)):
        return 0.0
    own, usual = np.mean(counts), _usual_length(task)
    unlike = own > _UNLIKE * usual if task.isolated else own * _UNLIKE < min(usual, _SENTENCE)
    return _DOUBT * bool(unlike)


def single_words(listener: Listener, trial: Trial) -> Speech | None:
    """Return words from a trial's English sentences, if the task is a list and there are enough."""
    cuts = _cuts(listener, trial)
    return Speech([cut.piece for cut in cuts]) if cuts else None


def paired_words(listener: Listener, trial: Trial) -> Trial | None:
    """As `single_words`, for audio that is degraded already. Both sides are cut alike."""
    cuts = _cuts(listener, trial)
    words = Speech([cut.piece for cut in cuts])

    def pairs() -> Iterator[Pair]:
        for pair in trial.pairs():
            given = pair.given or pair
            heard = pad(given.without_lag, (max(-given.delay, 0), 0))
            heard = pad(heard, (0, len(pair.clean) - len(heard)))
            for at, cut in enumerate(cuts):
                if cut.source == pair.id:
                    waves = words.wave(at), set_apart(heard, cut.span, cut.quiet)
                    alone = Pair(cut.piece.id, cut.piece.text, *waves)
                    yield denoised(alone, trial.condition.denoiser, pair.front_end)

    return Trial(trial.condition, words.recordings, pairs, words.wave) if cuts else None


def _usual_length(task: Task) -> float:
    lengths = [len(" ".join(sentence).split()) for sentence in task.sentences]
    return float(np.average(lengths, weights=task.counts))


def _cuts(listener: Listener, trial: Trial) -> list[_Cut]:
    task, english = listener.task, listener.recogniser and listener.recogniser.english
    if not (task and task.isolated and english and length_doubt(listener, trial.recordings)):
        return []
    model = SphinxRecogniser()  # It knows where words end, as a CTC model does not.
    try:
        with collecting_notes() as notes:
            probe = make_probe(trial, model, model.lexicon(), model.phone_model, listener.tokenise)
    except CannotRehearse:
        return []
    longest, pause_states = _UNLIKE * _usual_length(task), probe.splicer.pause_states
    cuts = [
        cut
        for said in sorted(probe.utterances, key=lambda x: x.id)  # Each recording is read once.
        for cut in _cuts_of(said, trial.clean_of(said.id), pause_states, longest)
    ]
    if math.isinf(probe.doubt) or sum(cut.phones for cut in cuts) < LEAST_PHONES:
        return []
    for text in notes:
        note(text)
    return random.Random(0).sample(cuts, min(len(cuts), _MOST_CUTS))


def _cuts_of(
    said: Utterance, wave: torch.Tensor, pause_states: Sequence[int], longest: float
) -> Iterator[_Cut]:
    """Yield an utterance's longer words, or all of it if it has no more than `longest`."""
    path, offset = said.alignment, said.span[0]
    in_pause = np.isin(path.states, pause_states)
    speech = path.part(~in_pause)

    def cut(places: range, frames: np.ndarray, quiet: Span | None) -> _Cut:
        span = offset + int(frames[0]) * HOP, offset + int(frames[-1] + 2) * HOP
        text = " ".join(said.transcript[place] for place in places)
        piece = Recording(f"{said.id} at {span[0]}", set_apart(wave, span, quiet), text)
        phones = len(np.unique(speech.segments[np.isin(speech.words, places)]))
        return _Cut(piece, phones, said.id, span, quiet)

    if len(places := range(speech.words[0], speech.words[-1] + 1)) <= longest:
        sound = wave[slice(*(whole := cut(places, path.frames, None)).span)]
        if len(sound) >= MIN_SECONDS * SAMPLE_RATE and sound.min() < sound.max():
            yield whole  # Else a word has strayed into a gap.
        return
    gap = int(np.unique_counts(path.segments[in_pause]).counts.max(initial=3)) * HOP
    start, stop = quietest(wave[slice(*said.span)], min(gap, PAUSE))
    for place in np.unique(speech.words):
        frames = speech.frames[speech.words == place]
        word = cut(range(place, place + 1), frames, (offset + start, offset + stop))
        if word.phones >= _SHORTEST:
            yield word
