"""The keyword options that several functions share. Each mirrors an option of the command."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from speechbrain_asrperf.errors import listing
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.text import TextSource

if TYPE_CHECKING:  # A TypedDict would resolve a lazy import at once, and load torch.
    from torch import Tensor

    from speechbrain_asrperf.acoustics.edit_costs import EditCosts
    from speechbrain_asrperf.acoustics.phone_model import PhoneModel


class ModelOptions(TypedDict, total=False):
    """The recogniser.

    Attributes
    ----------
    model
        A SpeechBrain, Sphinx or Whisper model, or a phone model. Default: ``en-us``.
    lexicon
        Pronunciations that add to the model's, and replace them for the words that they list.
    language
        The recogniser's language, where its units alone would mislead.
    lm_weight, word_bonus
        By default, the recogniser's own.
    data_root
        What ``$data_root`` stands for in a manifest.
    """

    model: PathLike | PhoneModel | None
    lexicon: PathLike | None
    keep_case: bool
    language: str | None
    lm_weight: float | None
    word_bonus: float | None
    data_root: PathLike | None
    device: str
    seed: int


class TaskOptions(ModelOptions, total=False):
    """The task: a list of `words`, or the model `lm`, or else general English.

    `text` is a sample of what is said. `words` and `text` are files, or lists of lines.
    """

    words: TextSource | None
    lm: PathLike | None
    text: TextSource | None


class SweepOptions(TypedDict, total=False):
    """Conditions to simulate. Tensors are waveforms at 16 kHz. A mapping gives its values names.

    Attributes
    ----------
    noise, snr, room, denoiser
        One of each or several; every combination is simulated. An SNR of None is clean speech. A
        denoiser is a name, a SpeechBrain model, or a function from waveform to waveform.
    snr_from
        Speech recorded on site, whose SNR is measured and used. It can give the noise too.
    speech
        The clean speech: a folder, a manifest, waveforms, or ``(waveform, transcript)`` pairs.
    """

    noise: PathLike | Tensor | Sequence[PathLike | Tensor] | Mapping[str, PathLike | Tensor] | None
    snr: float | str | Sequence[float | str | None] | None
    snr_from: PathLike | Tensor | None
    room: PathLike | Tensor | Sequence[PathLike | Tensor] | Mapping[str, PathLike | Tensor] | None
    denoiser: str | Callable | Sequence[str | Callable] | Mapping[str, str | Callable] | None
    speech: PathLike | Tensor | Sequence[Tensor | tuple[Tensor, str]] | None


class AudioOptions(SweepOptions, total=False):
    """Conditions to simulate, or audio that exists.

    Attributes
    ----------
    choose
        Keep only this many conditions, the most varied. Noises, SNRs and denoisers that are not
        given come from a wide built-in grid.
    clean, noisy, manifest
        Pairs that exist already: two folders, two lists of waveforms, or a manifest. `noisy` alone
        is field recordings.
    processed
        By name, an outside denoiser's output for those noisy files.
    """

    choose: int | None
    clean: PathLike | Tensor | Sequence[Tensor | tuple[Tensor, str]] | None
    noisy: PathLike | Tensor | Sequence[Tensor] | None
    manifest: PathLike | None
    processed: Mapping[str, PathLike | Tensor | Sequence[Tensor]] | None


class Options(TaskOptions, AudioOptions, total=False):
    """The recogniser, the task and the conditions."""


class SoundOptions(ModelOptions, SweepOptions, total=False):
    """How words are compared. The phone model is estimated from `speech`, in the conditions.

    Attributes
    ----------
    acoustic_scale
        The exponent γ on normalised ξ. By default the recogniser's own, at the language weight.
    smoothing
        The floor ε in the sum over competitors. By default 0 for a list, and 1e-6 otherwise.
    edit_costs
        Take ξ from edit distance: with the costs of the phone ``model``, a table, or `EditCosts`.
    """

    acoustic_scale: float | None
    smoothing: float | None
    edit_costs: PathLike | EditCosts | None


class ConfusionOptions(TaskOptions, SoundOptions, total=False):
    """The task, and how its words are compared."""


def given(options: Mapping[str, Any], allowed: type) -> dict[str, Any]:
    """Return the options that are not None, and refuse any that `allowed` does not declare."""
    if unknown := sorted(set(options) - set(allowed.__annotations__)):
        raise TypeError(f"unexpected keyword argument {listing(unknown)}")
    return {name: value for name, value in options.items() if value is not None}
