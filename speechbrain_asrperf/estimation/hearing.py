"""From a user's options to what ξ is made from: a phone model or edit costs, in each condition."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from speechbrain_asrperf.acoustics.edit_costs import EditCosts, read_edit_costs
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability.metrics import ConfusionRows, check_scale, smoothing_for
from speechbrain_asrperf.confusability.nearest import edit_costs_of
from speechbrain_asrperf.confusability.solver import Sounds
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.conditions import Condition, Trial, clean_trial, read_reference
from speechbrain_asrperf.estimation.features import Listener
from speechbrain_asrperf.estimation.scenes import Scenes, read_scenes, recordings_of
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.progress import progress

FROM_MODEL = "model"
CLEAN = Condition()
FADING = 0.6
"""Scales a unit's log κ under the blank, in a list. It was chosen on the fitting side."""
_NOISE_OPTIONS = {"noise", "snr", "snr_from", "room", "denoiser"}


def phone_model_of(
    listener: Listener,
    speech: Any,
    options: Mapping[str, Any],
    measure: str | None = None,
    compression: str = "normalise",
) -> PhoneModel:
    """Return the default phone model of a listener's recogniser, or estimate another."""
    assert listener.recogniser
    if (speech is None, measure, compression) == (True, None, "normalise"):
        if listener.recogniser.scores_frames:
            _report_deafness(listener.recogniser.name, listener.phone_model)
        return listener.phone_model
    transcribed = None
    if speech is not None:
        recordings = [one for one in recordings_of(speech, options.get("data_root")) if one.text]
        if not recordings:
            raise InputError(
                "the speech needs transcripts: a manifest, or a transcripts.tsv in its folder"
            )
        shown = progress(recordings, "Aligning")
        transcribed = ((read_reference(one), listener.tokenise(str(one.text))) for one in shown)
    return listener.recogniser.extract(transcribed, listener.lexicon, measure, compression)


def _report_deafness(name: str, model: PhoneModel) -> None:
    """Tell if a CTC model, such as one for a narrow domain, cannot follow the built-in speech."""
    if model.blank is None:
        return
    said = [n for n, x in enumerate(model.phones) if x not in (model.blank, *model.info["unseen"])]
    lost = int((model.log_kappa[said, model.topology.index[model.blank]] >= 0).sum())
    if 2 * lost > len(said):
        note(
            f"{name} hardly recognises the built-in speech: it hears a blank for {lost} of the "
            f"{len(said)} units there. Speech of its own domain may be confused far less than "
            "these figures say. Pass some with --speech."
        )


def sounds_of(model: PhoneModel, costs: PathLike | EditCosts | None) -> Sounds:
    """Return what the option ``edit_costs`` puts in the place of a phone model."""
    if costs is None or isinstance(costs, EditCosts):
        return costs or model
    own = edit_costs_of(model)
    return own if costs == FROM_MODEL else read_edit_costs(costs, own)


def as_spoken(listener: Listener, sounds: Sounds) -> tuple[Vocabulary, Sounds]:
    """Return a task's words, and what compares them on its device.

    A CTC model often errs in a list because units fade to its blank. So the entries stand
    between blanks, for their first and last units to fade to, and every unit fades more easily.
    """
    words = listener.vocabulary(sounds)
    if isinstance(sounds, PhoneModel) and sounds.blank and not listener.connected:
        log_kappa = sounds.log_kappa.clone()
        log_kappa[:, sounds.topology.index[sounds.blank]] *= FADING
        words, sounds = words.between(sounds.blank), sounds.with_kappa(log_kappa)
    return words, sounds.to(listener.device)


class Hearing:
    """A recogniser with no task yet, as the `SoundOptions` set it up."""

    def __init__(self, options: Mapping[str, Any], listener: Listener | None = None) -> None:
        self.options = options
        self.listener = listener or setup.idle_listener(setup.recogniser_of(options), options)
        assert self.listener.recogniser
        self.recogniser = self.listener.recogniser
        self.scale: float = options.get("acoustic_scale", self.listener.scale)
        check_scale(self.scale)

    @cached_property
    def clean(self) -> PhoneModel:
        return phone_model_of(self.listener, self.options.get("speech"), self.options)

    @cached_property
    def _scenes(self) -> Scenes:
        if not self.options.keys() & _NOISE_OPTIONS:
            return Scenes([])
        if not self.recogniser.scores_frames:
            raise InputError("the noise options need a --model that scores frames")
        return read_scenes(self.options, self.recogniser, connected=True)

    @cached_property
    def own_speech(self) -> Trial | None:
        """The user's speech when clean, if there is any."""
        if "speech" not in self.options:
            return None
        return clean_trial(recordings_of(self.options["speech"], self.options.get("data_root")))

    @property
    def trials(self) -> list[Trial]:
        """The conditions that are asked for, if any."""
        return self._scenes.trials

    @cached_property
    def by_condition(self) -> dict[Condition, Sounds]:
        heard = {t.condition: self._sounds([t]) for t in progress(self.trials, "Listening")}
        return heard or {CLEAN: self._sounds([])}

    @cached_property
    def pooled(self) -> Sounds:
        """One model for all the conditions together."""
        return self._sounds(self.trials)

    def rows(self, listener: Listener) -> tuple[Vocabulary, ConfusionRows]:
        """Return a task's words, and what gives their pooled confusions."""
        vocabulary, sounds = as_spoken(listener, self.pooled)
        return vocabulary, ConfusionRows(sounds, vocabulary, self.scale)

    def smoothing(self, task: Task) -> float:
        return smoothing_for(task, self.options.get("smoothing"))

    def _sounds(self, trials: Sequence[Trial]) -> Sounds:
        model, costs = self.clean, self.options.get("edit_costs")
        if any(trial.condition != CLEAN for trial in trials):
            model = self.listener.phone_model_in(trials, model)
        if trials and isinstance(costs, EditCosts):
            raise InputError("these edit costs are fixed, so the noise options cannot apply")
        return sounds_of(model, costs)
