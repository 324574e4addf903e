"""The speech that rehearsal works on, and how well a model hears it in a condition."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.acoustics.alignment import Alignment
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Frames, Recogniser
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.detection import spoken_samples
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.estimation.conditions import Trial, read_reference
from speechbrain_asrperf.estimation.splicing import Splicer
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.text import Tokeniser

PROBE_SECONDS = 240
"""Rehearsal takes this much of the speech, spread evenly over it."""
TOO_LITTLE = "Rehearsal is noisy on so little speech. Give it a minute or two."
_LEAST_PHONES = 250


class CannotRehearse(InputError):
    """The speech is no use as a probe for this task."""


def sample_speech(
    trial: Trial, tokenise: Tokeniser, suits: Callable[[torch.Tensor, list[str]], bool]
) -> dict[str, tuple[torch.Tensor, list[str]]]:
    """Return, by ID, `PROBE_SECONDS` of the clean utterances that have words and that suit.

    Long pauses at their ends would leave few phones to splice, so they count for a second at most,
    while the audio may grow threefold.
    """
    utterances, samples = {}, 0
    for at in np.random.default_rng(0).permutation(len(trial.recordings)):
        recording = trial.recordings[at]
        if samples < PROBE_SECONDS * SAMPLE_RATE and (words := tokenise(recording.text or "")):
            wave = trial.speech.waves[at] if trial.speech else read_reference(recording)
            if suits(wave, words):
                utterances[recording.id] = wave, words
                samples += min(max(spoken_samples(wave) + SAMPLE_RATE, len(wave) // 3), len(wave))
    return utterances


class Probe:
    """Clean speech, aligned with its transcripts.

    Parameters
    ----------
    aligned
        By ID, the alignment of each utterance.

    Attributes
    ----------
    states
        The state of each frame of all utterances.
    """

    def __init__(
        self,
        aligned: Mapping[str, Alignment],
        topology: Topology,
        model: PhoneModel,
        lexicon: Lexicon,
    ) -> None:
        if not aligned:
            raise CannotRehearse(
                "the speech needs transcripts in the recogniser's words, to be aligned with"
            )
        self.frames = {key: len(alignment.states) for key, alignment in aligned.items()}
        self.splicer = Splicer(list(aligned.values()), topology, model, lexicon.separator)
        states = np.concatenate([alignment.states for alignment in aligned.values()])
        self.states = torch.from_numpy(states)
        self._in_pause = torch.from_numpy(np.isin(states, self.splicer.pause_states))
        self._phones, self._per_phone = self.states // topology.states, topology.states
        self._blank = None if topology.blank is None else topology.index[topology.blank]

    def check_size(self) -> None:
        """Raise `CannotRehearse` if there is too little speech for a steady figure."""
        if self.splicer.phones < _LEAST_PHONES:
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
        utterances = path.split(list(self.frames.values()))
        runs = torch.cat([frames.unique_consecutive() for frames in utterances])
        return runs[runs != self._blank].tolist()

    def joined(
        self, heard: Mapping[str, tuple[torch.Tensor, float]], recogniser: Recogniser
    ) -> Frames:
        """Line degraded frames up with the clean ones, with their scores as log-posteriors.

        Beside an utterance's features stands the share of it that is missing at its start.
        """
        parts = []
        for key, count in self.frames.items():
            features, missing = heard[key]
            at = (torch.arange(count) - round(missing * count)).clamp(0, len(features) - 1)
            parts.append(features[at])
        features = torch.cat(parts)
        return Frames(recogniser.scores_of(features).log_softmax(1), features)
