"""The speech that rehearsal works on, and how well a model hears it in a condition."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Frames, Recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.transcripts import Excerpt, excerpts
from speechbrain_asrperf.acoustics.utterances import Utterance
from speechbrain_asrperf.audio.detection import Span, spoken_spans
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.estimation.conditions import Trial
from speechbrain_asrperf.estimation.splicing import Splicer
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.text import Tokeniser

PROBE_SECONDS = 240
"""Rehearsal takes this much of the speech, spread evenly over it."""
TOO_LITTLE = "Rehearsal is noisy on so little speech. Give it a minute or two."
LEAST_PHONES = 250


class CannotRehearse(InputError):
    """The speech is no use as a probe for this task."""


def sample_speech(
    trial: Trial, tokenise: Tokeniser | None, suits: Callable[[Excerpt], bool]
) -> list[Excerpt]:
    """Return `PROBE_SECONDS` of the clean speech that suits. With `tokenise`, it must have words.

    Long pauses at the ends would leave few phones to splice, so they count for a second at most,
    while the audio may grow threefold.
    """
    sample, samples = [], 0
    for said in _in_turn(trial, tokenise, suits):
        sample.append(said)
        length, [(start, stop)] = len(said.wave), spoken_spans(said.wave)
        samples += min(max(stop - start + SAMPLE_RATE, length // 3), length)
        if samples >= PROBE_SECONDS * SAMPLE_RATE:
            break
    return sample


def _in_turn(
    trial: Trial, tokenise: Tokeniser | None, suits: Callable[[Excerpt], bool]
) -> Iterator[Excerpt]:
    """Yield excerpts in a random order, in which every recording has one before any has two."""
    generator, later = np.random.default_rng(0), []
    for at in generator.permutation(len(trial.recordings)).tolist():
        recording = trial.recordings[at]
        words = tokenise(recording.text or "") if tokenise else []
        if words or not tokenise:
            pieces = excerpts(recording.id, trial.clean(at), words)
            shuffled = [pieces[n] for n in generator.permutation(len(pieces))]
            suited = (said for said in shuffled if said.wave.any() and suits(said))
            yield from islice(suited, 1)
            later.append(suited)
    yield from filter(None, chain.from_iterable(zip_longest(*later)))


class Probe:
    """Clean speech, aligned with its transcripts.

    Attributes
    ----------
    spans
        By the ID of a recording, the stretches of it that are heard.
    states
        The state of each frame of all `utterances`.
    doubt
        The error, in points, that its making adds to an estimate. It is infinite if the transcripts
        seem to be those of other speech.
    """

    def __init__(
        self,
        aligned: Sequence[Utterance],
        topology: Topology,
        model: PhoneModel,
        lexicon: Lexicon,
    ) -> None:
        if not aligned:
            raise CannotRehearse(
                "the speech needs transcripts in the recogniser's words, to be aligned with"
            )
        self.doubt = 0.0
        self.utterances = aligned
        self.spans: dict[str, list[Span]] = {}
        for key, span in dict.fromkeys((one.id, one.span) for one in aligned):
            self.spans.setdefault(key, []).append(span)
        alignments = [one.alignment for one in aligned]
        self.splicer = Splicer(alignments, topology, model, lexicon.separator)
        states = np.concatenate([alignment.states for alignment in alignments])
        self.states = torch.from_numpy(states)
        self._in_pause = torch.from_numpy(np.isin(states, self.splicer.pause_states))
        self._phones, self._per_phone = self.states // topology.states, topology.states
        self._blank = None if topology.blank is None else topology.index[topology.blank]

    def check_size(self) -> None:
        """Raise `CannotRehearse` if there is too little speech for a steady figure."""
        if self.splicer.phones < LEAST_PHONES:
            raise CannotRehearse(TOO_LITTLE)

    def losses(self, scores: torch.Tensor) -> dict[str, float]:
        """Return the features that need no task, from `joined` scores.

        They are mean −log posteriors: of the right phone in speech, of a pause in the pauses, which
        stands for insertions, and of a pause in speech, which guards against deletions. A CTC
        model may move its spikes, which those take for errors. So for one, the errors of its best
        path are counted too, in percent of the units.
        """
        phones = scores.unflatten(1, (-1, self._per_phone)).logsumexp(2)
        right = phones.gather(1, self._phones[:, None])
        pause = scores[:, self.splicer.pause_states].logsumexp(1).clamp(min=-80)
        frames = {
            "rehearsed_phone_loss": right[~self._in_pause],
            "rehearsed_pause_loss": pause[self._in_pause],
            "rehearsed_pause_margin": pause[~self._in_pause],
        }
        losses = {name: max(-float(x.sum()), 0.0) / max(len(x), 1) for name, x in frames.items()}
        if self._blank is not None:
            said, heard = map(self._units, (self.states, scores.argmax(1)))
            errors = min(Levenshtein.distance(said, heard), len(said))
            losses["rehearsed_unit_errors"] = 100 * errors / len(said)
        return losses

    def _units(self, path: torch.Tensor) -> list[int]:
        parts = path.split([len(one.alignment.frames) for one in self.utterances])
        runs = torch.cat([frames.unique_consecutive() for frames in parts])
        return runs[runs != self._blank].tolist()

    def joined(
        self, heard: Mapping[tuple[str, Span], tuple[torch.Tensor, float]], recogniser: Recogniser
    ) -> Frames:
        """Line degraded frames up with the clean ones, with their scores as log-posteriors.

        `heard` has, by ID and span, the features and the share that they lack at their start.
        """
        parts = []
        for key, span, alignment, _ in self.utterances:
            features, missing = heard[key, span]
            at = torch.from_numpy(alignment.frames) - round(missing * len(features))
            parts.append(features[at.clamp(0, len(features) - 1)])
        features = torch.cat(parts)
        return Frames(recogniser.scores_of(features).log_softmax(1), features)
