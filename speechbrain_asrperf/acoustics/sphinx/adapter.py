"""Pocketsphinx, with its own ``en-us`` model or any Sphinx model folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pocketsphinx
import torch

from speechbrain_asrperf.acoustics import extraction
from speechbrain_asrperf.acoustics.kappa import FrameStatistics
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import (
    Decode,
    Recogniser,
    SentenceSearch,
    Spliced,
    SplicedSearch,
    Transcribed,
    Weights,
)
from speechbrain_asrperf.acoustics.sphinx import decoding
from speechbrain_asrperf.acoustics.sphinx.mixtures import Mixtures, dynamic_features
from speechbrain_asrperf.acoustics.sphinx.parameters import read_parameters
from speechbrain_asrperf.acoustics.sphinx.searches import ListSearch, LoopSearch
from speechbrain_asrperf.acoustics.sphinx.spliced import SplicedScores
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.audio.io import to_pcm
from speechbrain_asrperf.audio.sphinx_cepstra import SphinxCepstra
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.dense import DenseTrigram
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation, read_lexicon
from speechbrain_asrperf.language.task import Task, general_english

DEFAULT_NAME = "pocketsphinx/en-us"
DEFAULT_MEASURE = "decoder"
_DRAWS_A_STATE = 200
_MODEL_FILES = ("feat.params", "means", "variances", "transition_matrices")


class SphinxRecogniser(Recogniser):
    """A Sphinx acoustic model, decoded with pocketsphinx's stock settings."""

    weights = Weights(decoding.LM_WEIGHT, decoding.WORD_BONUS)
    acoustic_scale = 1 / decoding.LM_WEIGHT
    early_stop_bonus = 45.0
    closed_vocabulary = True
    lm_order = 3

    def __init__(self, folder: Path | None = None) -> None:
        default = Path(pocketsphinx.get_model_path("en-us/en-us"))
        self.folder = folder or default
        self._parameters = read_parameters(self.folder)
        if folder:
            decoding.check_loads(folder)
        self.topology = self._parameters.topology
        phones = self.topology.phones
        entries: dict[str, list[Pronunciation]] = {}
        if folder is None or _hash(folder) == _hash(default):
            self.name, self.takes_cepstra = DEFAULT_NAME, True
            self.general_model = general_english()[0]
        else:
            self.name = f"{folder.resolve().name}@{_hash(folder)}"
            for path in sorted([*folder.glob("*.dic"), *folder.glob("*.dict")]):
                entries |= read_lexicon(path, phones, keep_case=True, strict=False)
        self.units = Units(phones, "phones", entries=entries)
        self.english = self.units.look_english
        self.scores_frames = self._cepstra.feature_type == "1s_c_d_dd"
        self.searches = SplicedScores.suit(self._parameters)

    @cached_property
    def _mixtures(self) -> Mixtures:
        return Mixtures(self._parameters)

    @cached_property
    def _cepstra(self) -> SphinxCepstra:
        return SphinxCepstra(self.folder)

    @cached_property
    def phone_model(self) -> PhoneModel:
        return extraction.cached(self, lambda: self.extract(None, Lexicon(), None, "normalise"))

    def extract(
        self, speech: Transcribed | None, lexicon: Lexicon, measure: str | None, compression: str
    ) -> PhoneModel:
        """Estimate κ from `speech`, or from frames that the HMMs draw. They keep their arcs."""
        measure = measure or DEFAULT_MEASURE
        statistics = FrameStatistics(self.topology, measure, compression)
        info = extraction.described(self) | {"measure": measure, "compression": compression}
        if speech is None and measure == "empirical":
            raise InputError("the empirical measure needs transcribed speech. Pass --speech.")
        if speech is None or measure == "cross-entropy":
            features, states = self._mixtures.draw(_DRAWS_A_STATE)
            statistics.add(statistics.sum_frames(self._mixtures(features), states, drawn=True))
        else:
            extraction.add_speech(statistics, self, lexicon, speech)
            info |= extraction.coverage(statistics, self.units)
        stay = self._parameters.stay
        return PhoneModel(self.topology.phones, stay, statistics.log_kappa(), info=info)

    def frame_scores(self, heard: torch.Tensor) -> torch.Tensor:
        return self.scores_of(self.features(heard))

    def features(self, heard: torch.Tensor) -> torch.Tensor:
        if not self.scores_frames:
            raise InputError(
                f"only Sphinx models with 1s_c_d_dd features can score audio: {self.folder}"
            )
        features = dynamic_features(
            self._cepstra(to_pcm(heard)) if heard.ndim == 1 else heard.numpy()
        )
        if self._parameters.transform is not None:
            features = features @ self._parameters.transform.T
        return torch.from_numpy(features)

    def scores_of(self, features: torch.Tensor) -> torch.Tensor:
        return self._mixtures(features.numpy())

    def scores_in_context(
        self, features: torch.Tensor, states: np.ndarray, contexts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an utterance's `scores_of`, and each frame's score in the state of its triphone.

        `contexts` has, for each frame, its phone and that one's two neighbours.
        """
        model, frames, count = self._parameters, np.arange(len(states)), self.topology.size
        triphones = model.definition.senones_said(contexts, self.topology.pauses(())[0])
        said = np.column_stack([states, triphones[frames, states % self.topology.states]])
        pairs = np.vstack([np.arange(count)[:, None].repeat(2, 1), said])
        used, columns = np.unique(pairs, axis=0, return_inverse=True)
        scores = Mixtures(model, used[:, 1], used[:, 0])(features.numpy()).numpy()
        return scores[:, columns[:count]], scores[frames, columns[count:]]

    def list_search(
        self,
        task: Task,
        lexicon: Lexicon,
        weights: Weights,
        spoken: Sequence[Spliced],
        contexts: np.ndarray,
    ) -> SplicedSearch:
        return ListSearch(self._parameters, task, lexicon, weights, spoken, contexts)

    def sentence_search(
        self,
        lexicon: Lexicon,
        weights: Weights,
        trigram: DenseTrigram,
        spoken: Sequence[Sequence[Spliced]],
        contexts: np.ndarray,
    ) -> SentenceSearch:
        return LoopSearch(self._parameters, lexicon, weights, trigram, spoken, contexts)

    @contextmanager
    def decoder(self, task: Task | None, lexicon: Lexicon, weights: Weights) -> Iterator[Decode]:
        if task is None:
            raise InputError(f"{self.name} has no language model of its own. Pass --words or --lm.")
        with decoding.prepared_search(
            self.folder, task, lexicon, weights.lm_weight, weights.word_bonus
        ) as search:
            yield lambda audio: decoding.decode(
                search, [to_pcm(heard) if heard.ndim == 1 else heard.numpy() for heard in audio]
            )


def _hash(folder: Path) -> str:
    return fingerprint(*(folder / name for name in _MODEL_FILES if (folder / name).exists()))
