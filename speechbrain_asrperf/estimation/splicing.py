"""Making any word out of the phones of aligned speech."""

from collections.abc import Sequence

import numpy as np

from speechbrain_asrperf.acoustics.alignment import Alignment
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.language.lexicon import Pronunciation

_SHORT_PAUSE, _LONGEST_PAUSE = 30, 200  # In frames, on each side of an isolated word.
_MOST_BLANKS = 6  # That go with a CTC unit.
# What draws the choice to a segment, beside the likeness of its two neighbours (up to 1 each).
_FOLLOWS_ON, _SAME_UTTERANCE = 1.0, 0.3
FITTING, VARIED = 0.3, 1.2
"""How much chance counts beside those. With little, a word is always made of the few segments that
fit it best, and has their quirks. The second was chosen on the fitting side."""


class Splicer:
    """The phone segments of some utterances, whose frames are numbered one after another.

    Parameters
    ----------
    model
        Its κ says which neighbouring phones are alike.
    separator
        The units between words, which count as pauses.
    """

    def __init__(
        self,
        alignments: Sequence[Alignment],
        topology: Topology,
        model: PhoneModel,
        separator: Pronunciation,
    ) -> None:
        self._topology = topology
        pauses = topology.pauses(separator)
        self._edge = pauses[0] if pauses else 0
        self.pause_states = [
            p * topology.states + k for p in pauses for k in range(topology.states)
        ]
        middle = slice(topology.states // 2, None, topology.states)
        log_kappa = model.log_kappa.numpy(force=True)[middle, middle]
        self._likeness = (1 - log_kappa / min(log_kappa.mean(), -1e-6)).clip(min=0)

        rows, margins, offset = [], [], 0
        for number, alignment in enumerate(alignments):
            starts = np.flatnonzero(np.diff(alignment.segments, prepend=-1))
            stops = np.append(starts[1:], len(alignment.segments))
            phones = alignment.states[starts] // topology.states
            if topology.blank is not None:
                kept = phones != topology.index[topology.blank]
                starts, phones = starts[kept], phones[kept]
                stops = np.minimum(stops[kept] + _MOST_BLANKS, np.append(starts[1:], stops[-1]))
            sounding = np.flatnonzero(~np.isin(phones, pauses))
            first, last = starts[sounding[0]], stops[sounding[-1]]
            frames = offset + np.arange(len(alignment.states))
            margins.append((frames[:first], frames[last:]))
            around = np.pad(phones, 1, constant_values=self._edge)
            utterance = np.full(len(phones), number)
            rows.append(
                [phones, around[:-2], around[2:], offset + starts, offset + stops, utterance]
            )
            offset += len(frames)
        # Noise in a long pause sets words off. A few such pauses among short ones are not typical.
        usual = np.median([len(pause) for ends in margins for pause in ends])
        most = int(np.clip(2 * usual - _SHORT_PAUSE, _SHORT_PAUSE, _LONGEST_PAUSE))
        self._margins = [(before[-most:], after[:most]) for before, after in margins]
        table = np.hstack(rows)
        self.phones = table.shape[1]
        self.contexts = np.full((offset, 3), self._edge)
        """For each frame, its phone and that one's left and right neighbours."""
        for *context, start, stop in table[:5].T.tolist():
            self.contexts[start:stop] = context
        self._segments = {phone: table[1:, table[0] == phone] for phone in np.unique(table[0])}
        states = np.concatenate([alignment.states for alignment in alignments])
        self._pause_frame = np.flatnonzero(states // topology.states == self._edge)[:1]

    def covers(self, phones: Pronunciation) -> bool:
        """Whether every one of `phones` was spoken."""
        return all(self._topology.index[phone] in self._segments for phone in phones)

    def splice(
        self,
        phones: Pronunciation,
        isolated: bool,
        generator: np.random.Generator,
        chance: float = FITTING,
    ) -> list[np.ndarray]:
        """Return the frames of a word's phones: between pauses if `isolated`."""
        numbers = [self._edge, *self._topology.numbers(phones), self._edge]
        sources: list[int] = []
        parts, end = [], -1
        for at, phone in enumerate(numbers[1:-1], 1):
            left, right, starts, stops, utterances = self._segments[phone]
            appeal = chance * generator.gumbel(size=len(starts))
            if isolated or at > 1:
                appeal += self._likeness[numbers[at - 1], left]
            if isolated or at < len(phones):
                appeal += self._likeness[numbers[at + 1], right]
            if sources:
                appeal += _FOLLOWS_ON * (starts == end) + _SAME_UTTERANCE * (
                    utterances == sources[-1]
                )
            best = appeal.argmax()
            if self._topology.blank is not None and phone == numbers[at - 1]:
                parts.append(self._pause_frame)
            end = stops[best]
            parts.append(np.arange(starts[best], end))
            sources.append(utterances[best])
        if isolated:
            parts = [self._margins[sources[0]][0], *parts, self._margins[sources[-1]][1]]
        return parts
