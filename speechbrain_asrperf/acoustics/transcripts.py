"""Aligning transcribed speech as users have it: long, with unknown words, or the wrong words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.alignment import Alignment, align, any_sound
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import Span, utterance_spans
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation

_MOST_UNKNOWN = 0.5  # Of an utterance's words.
_LEAST_SLACK, _SLACK = 300, 0.08  # How far from an even pace a piece may be: in words, or a share.
# These three were chosen on the fitting side.
_CHANCE_FIT = 0.2
_POOR_FIT = 0.4  # As a share of the upper quartile.
_PHONES_TO_JUDGE = 20
NO_FIT = (
    "The transcripts fit the speech hardly better than chance. Either they belong to other "
    "recordings, or the recogniser cannot follow this speech even when it is clean."
)


@dataclass(frozen=True)
class Excerpt:
    """An utterance, or a piece of a recording that is longer than a minute.

    Attributes
    ----------
    id
        That of the recording.
    start
        The sample of the recording at which `wave` starts.
    words
        All that is said if it is `whole`, and else words among which that lies.
    """

    id: str
    start: int
    wave: torch.Tensor
    words: Sequence[str]
    whole: bool = True

    @property
    def span(self) -> Span:
        return self.start, self.start + len(self.wave)


class Fit(NamedTuple):
    """How well a transcript explains some speech.

    Attributes
    ----------
    gain
        Its score over that of the same phones in reverse order. It is near 0 for the wrong words.
    shortfall
        How far its phones score below the best state of each frame.
    phones
        How many phones that rests on.
    """

    gain: float = 0.0
    shortfall: float = 0.0
    phones: float = 0.0

    @property
    def share(self) -> float:
        """From about 0 for the wrong words to 1 for a perfect fit."""
        return self.gain / max(abs(self.gain) + self.shortfall, 1e-9)


def excerpts(key: str, wave: torch.Tensor, words: Sequence[str]) -> list[Excerpt]:
    """Return a recording, or if it is long, its pieces."""
    spans, pace = utterance_spans(wave), len(words) / len(wave)
    slack = max(_LEAST_SLACK, _SLACK * len(words))
    near = (words[max(int(pace * a - slack), 0) : int(pace * b + slack)] for a, b in spans)
    return [
        Excerpt(key, start, wave[start:stop], said, whole=len(spans) == 1)
        for (start, stop), said in zip(spans, near, strict=True)
    ]


def can_align(lexicon: Lexicon, words: Sequence[str]) -> bool:
    """Whether enough of `words` have a pronunciation to hold the others in place."""
    return _mostly_known([lexicon.pronounce(word) for word in words])


def _mostly_known(variants: Sequence[list[Pronunciation]]) -> bool:
    return bool(variants) and variants.count([]) <= _MOST_UNKNOWN * len(variants)


def align_words(
    scores: torch.Tensor,
    topology: Topology,
    lexicon: Lexicon,
    words: Sequence[str],
    whole: bool = True,
    reverse: bool = False,
) -> Alignment | None:
    """Align a transcript, or its phones in `reverse`. None if that finds no phone."""
    variants = [lexicon.pronounce(word) for word in words]
    if not _mostly_known(variants):
        return None
    if reverse:
        variants = [[phones[::-1] for phones in ways] for ways in reversed(variants)]
    found = align(scores.numpy(), topology, variants, lexicon.separator, excerpt=not whole)
    return found if found and sounding(found, topology, lexicon).any() else None


def sounding(alignment: Alignment, topology: Topology, lexicon: Lexicon) -> np.ndarray:
    """Mark the frames that are neither a pause nor a separator of words."""
    pauses = topology.pauses(lexicon.separator)
    return (alignment.states[:, None] // topology.states != pauses).all(1)


def _fit_of(
    found: Alignment, scores: torch.Tensor, topology: Topology, lexicon: Lexicon, said: Excerpt
) -> Fit:
    decoy = align_words(scores, topology, lexicon, said.words, said.whole, reverse=True)
    if decoy is None:
        return Fit()
    table = scores.numpy()
    own, other = np.tile(any_sound(table, topology), (2, 1))
    for along, path in ((own, found), (other, decoy)):
        along[path.frames] = table[path.frames, path.states]
    speech = found.part(sounding(found, topology, lexicon))
    shortfall = (table.max(1) - own)[speech.frames].sum()
    return Fit(float((own - other).sum()), float(shortfall), len(set(speech.segments)))


def aligned(
    scores: torch.Tensor, topology: Topology, lexicon: Lexicon, said: Excerpt, judge: bool
) -> tuple[Alignment | None, Fit]:
    """Align an excerpt, and if its words may be the wrong ones, `judge` them."""
    found = align_words(scores, topology, lexicon, said.words, said.whole)
    return found, _fit_of(found, scores, topology, lexicon, said) if found and judge else Fit()


def no_better_than_chance(fits: Sequence[Fit]) -> bool:
    """Whether transcripts, taken together, explain their speech hardly better than any would."""
    total = Fit(*np.reshape(fits, (-1, 3)).sum(0))
    return bool(total.phones >= _PHONES_TO_JUDGE and total.share < _CHANCE_FIT)


def misfits(fits: Sequence[Fit]) -> list[bool]:
    """Mark the transcripts that fit far worse than the others. A word or two is too few to tell."""
    shares = [fit.share for fit in fits if fit.phones >= _PHONES_TO_JUDGE]
    if not shares or no_better_than_chance(fits):
        return [False] * len(fits)
    least = _POOR_FIT * float(np.quantile(shares, 0.75))
    return [fit.phones >= _PHONES_TO_JUDGE and fit.share < least for fit in fits]
