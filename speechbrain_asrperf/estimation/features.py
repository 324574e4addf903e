"""The numbers that an estimator is fed, for one recogniser and task."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from speechbrain_asrperf.acoustics.kappa import FrameStatistics
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Frames, Recogniser, Weights
from speechbrain_asrperf.acoustics.sphinx.adapter import DEFAULT_NAME
from speechbrain_asrperf.confusability.metrics import Confusability, confusability, error_terms
from speechbrain_asrperf.confusability.nearest import edit_costs_of
from speechbrain_asrperf.confusability.sentences import (
    MISHEARD,
    WEIGHINGS,
    sampled,
    sentence_errors,
)
from speechbrain_asrperf.confusability.solver import Sounds
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.distortion.cepstral import COSTLY
from speechbrain_asrperf.estimation.blindness import Blindness, blindness
from speechbrain_asrperf.estimation.concealment import CONCEALMENT
from speechbrain_asrperf.estimation.concentration import CONCENTRATION
from speechbrain_asrperf.estimation.conditions import Condition, Trial
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.following import Reading, Script
from speechbrain_asrperf.estimation.kind import FEW_WORDS, Kind
from speechbrain_asrperf.estimation.misfit import MISFIT, misfit_features
from speechbrain_asrperf.estimation.observation import Observation, run_through
from speechbrain_asrperf.estimation.probe import CannotRehearse, Probe
from speechbrain_asrperf.estimation.probing import make_probe, sample_doubt
from speechbrain_asrperf.estimation.rehearsal import (
    LIST_SEARCHES,
    SEARCHED,
    SEARCHES,
    EarlyStops,
    Rehearsal,
)
from speechbrain_asrperf.estimation.sentence_rehearsal import MOST_WORDS, SENTENCES_SEARCHED
from speechbrain_asrperf.estimation.strain import STRAIN, strain_features
from speechbrain_asrperf.estimation.unknown_words import CEILING, UNKNOWN_COST, unknown_cost
from speechbrain_asrperf.frontends.registry import BUILT_IN
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.perplexity import lexical_measures
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import Tokeniser

SAWER_SCALES = {"sawer": 1.0, "blurred_sawer": 0.5}
"""Shares of the acoustic scale. At half of it, words are confused as they are in noise."""
REFERENCED = (*SEARCHES, *COSTLY, CONCEALMENT)
"""The costly features of a condition that need its clean speech."""


@dataclass
class Listener:
    """A recogniser at a task. Either is None if it is not known.

    Attributes
    ----------
    tokenise
        Splits transcripts into words.
    transcribes
        Whether a probe gets its words by decoding the clean speech.
    """

    recogniser: Recogniser | None
    task: Task | None
    lexicon: Lexicon
    weights: Weights | None
    tokenise: Tokeniser
    seed: int = 0
    device: str = "cpu"
    transcribes: bool = False
    _made: dict[tuple, Any] = field(default_factory=dict, init=False)
    _samples: dict[tuple, Any] = field(default_factory=dict, init=False)
    _rehearsals: WeakKeyDictionary[Probe, Rehearsal] = field(
        default_factory=WeakKeyDictionary, init=False
    )

    @property
    def connected(self) -> bool:
        """Whether the speech is sentences, and not entries of a list."""
        return not (self.task and self.task.isolated)

    @property
    def kind(self) -> Kind:
        few = self.connected and self.task and len(self.task.model.words) <= MOST_WORDS
        return Kind(self.connected, self.task is None, bool(few))

    @property
    def ceiling(self) -> float:
        """The percentage of the words said that the recogniser can hear at all."""
        closed = not self.connected or (self.recogniser and self.recogniser.closed_vocabulary)
        return 100 - self.task.oov_rate if self.task and closed else 100.0

    @property
    def knows_sounds(self) -> bool:
        """Whether there is a task, and a phone model that needs nothing more from the user."""
        return bool(self.task and self.recogniser and self.recogniser.has_phone_model)

    @property
    def scores_frames(self) -> bool:
        return bool(self.recogniser and self.recogniser.scores_frames)

    @property
    def field_methods(self) -> list[str]:
        """The methods for recordings that have no clean speech, the more accurate first."""
        if not (self.recogniser and self.scores_frames):
            return ["apparent"]
        if self.recogniser.searches:
            return ["joint", "apparent", "posterior"]
        return ["posterior", "apparent"]

    @property
    def field_measures(self) -> list[str]:
        return [name for method in self.field_methods for name in FIELD_METHODS[method]]

    @property
    def follows_text(self) -> bool:
        return bool(self.recogniser and self.recogniser.follows_text)

    @property
    def searched(self) -> Collection[str]:
        """The features that rehearsal can get by following the decoder's own search."""
        if not (self.recogniser and self.recogniser.searches):
            return []
        return [SENTENCES_SEARCHED] * self.kind.few_words if self.connected else LIST_SEARCHES

    @property
    def scale(self) -> float:
        """The exponent of confusability, which goes inversely with the language weight."""
        assert self.recogniser and self.weights
        own = self.recogniser
        return own.acoustic_scale * own.weights.lm_weight / self.weights.lm_weight

    @property
    def phone_model(self) -> PhoneModel:
        assert self.recogniser
        return self.recogniser.phone_model

    def vocabulary(self, model: Sounds | None = None) -> Vocabulary:
        """Return the task's words in the recogniser's units, or in those `model` knows well."""
        assert self.task
        rewrites = model.info.get("rewrites", {}) if model else {}
        if (key := ("vocabulary", *rewrites)) not in self._made:
            self._made[key] = Vocabulary(self.task, replace(self.lexicon, rewrites=rewrites))
        return self._made[key]

    def confusability(
        self, model: Sounds, scale: float | None = None, smoothing: float | None = None
    ) -> Confusability:
        """Judge the task with a phone model, by default at the recogniser's scale."""
        assert self.task
        scale = self.scale if scale is None else scale
        if (key := (model, scale, smoothing)) not in self._made:
            words, model = self.vocabulary(model), model.to(self.device)
            self._made[key] = confusability(model, self.task, words, scale, smoothing)
        return self._made[key]

    def sentence_errors(
        self, name: str, model: Sounds, scale: float | None = None
    ) -> tuple[Task, np.ndarray]:
        """Return a sample of the task's sentences, and its tokens' errors by one of `WEIGHINGS`."""
        assert self.task and self.recogniser
        scale, order = self.scale if scale is None else scale, self.recogniser.lm_order
        if (key := (name, model, scale)) not in self._made:
            costs, sample, words = edit_costs_of(model), sampled(self.task), self.vocabulary(model)
            errors = sentence_errors(costs, sample, words, WEIGHINGS[name], scale, order)
            self._made[key] = sample, errors
        return self._made[key]

    def task_features(self, wanted: Container[str] = (*SAWER_SCALES, MISHEARD)) -> dict[str, float]:
        """Return the features that no condition changes: the costly ones only if `wanted`."""
        features = asdict(self.weights) if self.weights else {}
        features[CEILING] = self.ceiling
        features[UNKNOWN_COST] = unknown_cost(self.task) if self.task else 1.0
        if self.task:
            features["smr_perplexity"] = lexical_measures(self.task).smr_perplexity
            features[CONCENTRATION] = self.task.concentration
        if SENTENCES_SEARCHED in self.searched:
            features[FEW_WORDS] = 1.0
        for name, share in SAWER_SCALES.items():
            if name in wanted and self.knows_sounds:
                features[name] = self.confusability(self.phone_model, share * self.scale).sawer
        if "sawer" in features and self.task and self.connected:
            terms = error_terms(self.task, self.confusability(self.phone_model).right)
            features |= {name: self.task.share(errors) for name, errors in terms.items()}
        for name in WEIGHINGS:
            if name in wanted and self.knows_sounds and self.connected:
                sample, errors = self.sentence_errors(name, self.phone_model)
                features[name] = sample.share(errors)
        return features

    def observe(
        self,
        trial: Trial,
        method: str,
        settings: Mapping[str, Any] | None,
        wanted: Collection[str] = REFERENCED,
    ) -> Observation:
        """Return the features of a `method`. The costly ones are left out unless they are `wanted`.

        `settings` are those of `CepstralDistance`, or None if there is no clean speech.
        """
        if method == "rehearsal" and self.recogniser and self.follows_text:
            reading = Reading(self.script(trial), trial)
            seen = self.observe(reading.trial, "cepstral", settings, wanted)
            return replace(seen, features=seen.features | reading.features(self.recogniser))
        probe = self.probe(trial) if method == "rehearsal" else None
        rehearsal = self.rehearsal(probe) if probe and self.task else None
        observation, frames = self.hear(trial, probe, settings, wanted)
        if rehearsal is None or frames is None:
            return observation
        rehearsed, mistakes = rehearsal(frames, wanted)
        return Observation(observation.features | rehearsed, observation.delay_ms, mistakes)

    def hear(
        self,
        trial: Trial,
        probe: Probe | None,
        settings: Mapping[str, Any] | None,
        wanted: Collection[str] = (),
    ) -> tuple[Observation, Frames | None]:
        """See `run_through`."""
        return run_through(trial, self.recogniser, probe, settings, wanted, self.device)

    def check_size(self, trial: Trial) -> None:
        """Raise `CannotRehearse` if a trial has too little transcribed speech."""
        (self.script(trial) if self.follows_text else self.probe(trial)).check_size()

    def doubt(self, trial: Trial) -> float:
        """Return the error, in points, that a trial's speech adds to its rehearsal."""
        if self.follows_text:
            return self.script(trial).doubt
        return 0.0 if trial.trusted else sample_doubt(self.probe(trial), self.kind)

    def blindness(self, method: str) -> Blindness:
        closed = bool(self.recogniser and self.recogniser.closed_vocabulary)
        return blindness(method, self.kind, closed, self.transcribes)

    def fooled_by(self, condition: Condition) -> bool:
        """Whether the posteriors may mislead, as a Sphinx model's do behind a neural denoiser."""
        outside = set(condition.denoiser.split("+")) - BUILT_IN.keys()
        return bool(outside and self.recogniser and self.recogniser.searches)

    def strain(self, trial: Trial) -> dict[str, float]:
        """Measure a trial's clean speech if that is English, once for all its conditions."""
        if not (self.recogniser and self.recogniser.english):
            return {}
        return self._once(STRAIN, trial, strain_features)

    def misfit(self, trial: Trial) -> dict[str, float]:
        """As `strain`, for sentences. For an outside recogniser, their words show the language."""
        own = self.recogniser
        if (own and not own.english) or not self.kind.dictation:
            return {}
        decoded = self.transcribes and bool(own and own.name == DEFAULT_NAME)
        return self._once(MISFIT, trial, partial(misfit_features, decoded=decoded))

    def hardness(self, trial: Trial, notes: Container[str]) -> dict[str, float]:
        """Return the best measure of a trial's clean speech that an estimator has `notes` on."""
        found = self.misfit(trial) if MISFIT in notes else {}
        return found or (self.strain(trial) if STRAIN in notes else {})

    def script(self, trial: Trial) -> Script:
        """Sample a trial's transcripts, once for all conditions of the same speech."""
        assert self.recogniser
        return self._remembered(trial, None, partial(Script, trial, self.tokenise, self.recogniser))

    def probe(self, trial: Trial) -> Probe:
        """Align a trial's clean speech, once for all conditions of the same speech."""
        if not (self.recogniser and self.recogniser.has_phone_model and self.scores_frames):
            raise CannotRehearse("rehearsal needs an English --model that scores frames")
        return self._probe_with(trial, self.phone_model)

    def rehearsal(self, probe: Probe) -> Rehearsal:
        """Prepare to rehearse the task on a probe, with frames weighted as the decoder does."""
        if probe not in self._rehearsals:
            assert self.recogniser and self.task and self.weights
            scale = min(1.0, 1 / self.weights.lm_weight)  # Any sharper is noisier.
            model, stops, bonus = self.phone_model, None, self.recogniser.early_stop_bonus
            if self.task.isolated and bonus is not None:
                pauses = probe.splicer.pause_states
                stops = EarlyStops(self.task.model.words, self.lexicon, model, pauses, bonus)
            search = partial(self.recogniser.list_search, self.task, self.lexicon, self.weights)
            sentences = partial(self.recogniser.sentence_search, self.lexicon, self.weights)
            self._rehearsals[probe] = Rehearsal(
                probe,
                model,
                self.task,
                self.vocabulary(),
                scale,
                self.seed,
                stops,
                search if SEARCHED in self.searched else None,
                sentences if SENTENCES_SEARCHED in self.searched else None,
            )
        return self._rehearsals[probe]

    def phone_model_in(self, trials: Sequence[Trial], clean: PhoneModel) -> PhoneModel:
        """Return `clean` with the κ of speech in some conditions, pooled."""
        assert self.recogniser
        statistics = FrameStatistics(self.recogniser.topology, clean.info["measure"])
        for trial in trials:
            probe = self._probe_with(trial, clean)
            _, frames = self.hear(trial, probe, None)
            assert frames is not None
            statistics.add(statistics.sum_frames(frames.scores, probe.states))
        return clean.with_kappa(statistics.log_kappa())

    def _once[T](self, name: str, trial: Trial, make: Callable[[Trial], T]) -> T:
        if (key := (name, *(one.id for one in trial.recordings))) not in self._made:
            self._made[key] = make(trial)
        return self._made[key]

    def _remembered[T](self, trial: Trial, model: PhoneModel | None, make: Callable[[], T]) -> T:
        key = model, *(f"{recording.id} {recording.text}" for recording in trial.recordings)
        sample = self._samples.pop(key, None) or make()
        # The last two are kept: one of the user's speech, and the built-in one.
        self._samples = dict([*list(self._samples.items())[-1:], (key, sample)])
        return sample

    def _probe_with(self, trial: Trial, model: PhoneModel) -> Probe:
        assert self.recogniser
        tokenise = None if self.transcribes else self.tokenise
        make = partial(make_probe, trial, self.recogniser, self.lexicon, model, tokenise)
        return self._remembered(trial, model, make)
