"""Aligned utterances: cutting passages into them, and keeping them between runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.acoustics.alignment import Alignment, align
from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.transcripts import Excerpt, Fit, aligned, sounding
from speechbrain_asrperf.audio.detection import LONGEST_UTTERANCE, Span
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.cache import cached_arrays
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation

_PAUSE = 0.3 * SAMPLE_RATE
_METHOD_VERSION = 7  # Part of the cache key. Raise it when alignment changes.


class Utterance(NamedTuple):
    """An alignment, of frames that are scored from a span of the recording `id`."""

    id: str
    span: Span
    alignment: Alignment
    transcript: Sequence[str]


def cached_utterances(
    recogniser: Recogniser, lexicon: Lexicon, speech: Sequence[Excerpt], judge: bool
) -> list[tuple[list[Utterance], Fit]]:
    """Return each excerpt's utterances and fit. They are worked out once for each content."""
    contents = (
        part
        for x in speech
        for part in (x.wave.numpy(), x.start, x.whole, [*map(lexicon.pronounce, x.words)])
    )
    key = fingerprint(_METHOD_VERSION, recogniser.name, recogniser.topology, judge, *contents)

    def make() -> dict[str, np.ndarray]:
        fits, index, frames = [], [], [np.empty((4, 0), np.int64)]
        for at, said in enumerate(speech):
            scores = recogniser.frame_scores(said.wave)
            found, fit = aligned(scores, recogniser.topology, lexicon, said, judge)
            fits.append(fit)
            for span, x in _cut(found, len(scores), said, recogniser, lexicon) if found else ():
                index.append([at, *span, len(x.frames)])
                frames.append(np.stack([x.frames, x.states, x.segments, x.words]))
        return {"fits": np.array(fits), "index": np.array(index), "frames": np.hstack(frames)}

    arrays, first = cached_arrays(f"alignments-{key}", make), 0
    result = [(list[Utterance](), Fit(*fit)) for fit in arrays["fits"].tolist()]
    for at, start, stop, count in arrays["index"].tolist():
        alignment = Alignment(*arrays["frames"][:, first : (first := first + count)])
        result[at][0].append(Utterance(speech[at].id, (start, stop), alignment, speech[at].words))
    return result


def _cut(
    found: Alignment, frames: int, said: Excerpt, recogniser: Recogniser, lexicon: Lexicon
) -> Iterator[tuple[Span, Alignment]]:
    """Cut a passage of so many `frames` at its pauses, of which each part keeps a little.

    A recogniser would hear the parts of a long recording one at a time. That changes its scores,
    and moves a CTC model's spikes, so they are aligned again.
    """
    topology, hop = recogniser.topology, len(said.wave) / frames
    pause, speech = round(_PAUSE / hop), np.flatnonzero(sounding(found, topology, lexicon))
    passage = not said.whole or len(said.wave) > LONGEST_UTTERANCE
    gaps = np.flatnonzero((np.diff(speech) > pause) & passage)
    starts, stops = [0, *(speech[gaps + 1] - pause)], [*(speech[gaps] + 1 + pause), None]
    for part in (found.part(slice(*ends)) for ends in zip(starts, stops, strict=True)):
        if said.whole:
            yield said.span, part
            continue
        start, stop = round(part.frames[0] * hop), round((part.frames[-1] + 1) * hop)
        if stop - start >= _PAUSE:
            scores = recogniser.frame_scores(said.wave[start:stop]).numpy()
            if again := align(scores, topology, _as_words(part, topology, lexicon)):
                old, new = (_phone_starts(x, topology, lexicon) for x in (part, again))
                words = np.append(-1, part.words[old])[new.cumsum()]
                yield (said.start + start, said.start + stop), replace(again, words=words)


def _phone_starts(found: Alignment, topology: Topology, lexicon: Lexicon) -> np.ndarray:
    return (np.diff(found.segments, prepend=-1) != 0) & sounding(found, topology, lexicon)


def _as_words(part: Alignment, topology: Topology, lexicon: Lexicon) -> list[list[Pronunciation]]:
    """Return the phones of an alignment as long words, with unknown ones in its gaps."""
    first = np.flatnonzero(sounding(part, topology, lexicon))[0]
    words: list[list[Pronunciation]] = []
    for at in np.split(np.arange(len(part.frames)), np.flatnonzero(np.diff(part.frames) > 1) + 1):
        starts = at[(np.diff(part.segments[at], prepend=-1) != 0) & (at >= first)]
        names = [topology.phones[state // topology.states] for state in part.states[starts]]
        words += [[], [tuple(name for name in names if name != topology.blank)]]
    return words[1:]
