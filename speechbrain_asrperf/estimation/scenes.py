"""From a user's options to the trials that they describe."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.audio.builtin import NOISES, builtin_noise, probe
from speechbrain_asrperf.audio.io import SAMPLE_RATE, Audio, Clip, read_audio
from speechbrain_asrperf.audio.manifest import (
    Recording,
    match_processed,
    pair_folders,
    read_manifest,
    read_recordings,
)
from speechbrain_asrperf.audio.site import measure_snr, noise_in
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation.choosing import choose_trials
from speechbrain_asrperf.estimation.conditions import (
    TELEPHONE,
    Speech,
    Trial,
    parse_snr,
    recorded_trials,
    simulated_trials,
)
from speechbrain_asrperf.estimation.setup import device_of, seed_of
from speechbrain_asrperf.frontends.cepstral import CepstralFrontEnd
from speechbrain_asrperf.frontends.registry import NONE, Denoiser, load_denoiser

DEFAULT_SNRS = (20.0, 10.0, 0.0)
MAX_RESPONSE_SECONDS = 30
WIDE_GRID = {
    "noise": list(NOISES),
    "snr": (None, 30, 25, 20, 15, 10, 5, 0, -5),
    "denoiser": (NONE, "subtraction", "wiener"),
}
"""What `choose` picks from, where the options do not say."""
_SIMULATING = ("noise", "snr", "snr_from", "room", "speech")
_RECORDED = ("manifest", "clean", "noisy", "processed")


@dataclass(frozen=True)
class Sweep:
    """Conditions to simulate, on any speech."""

    noises: Mapping[str, torch.Tensor]
    snrs: Sequence[float | None]
    rooms: Mapping[str | None, torch.Tensor | None]
    denoisers: Mapping[str, Denoiser | None]
    seed: int

    def trials(self, speech: Speech) -> list[Trial]:
        return simulated_trials(
            speech, self.noises, self.snrs, self.rooms, self.denoisers, self.seed
        )


@dataclass(frozen=True)
class Scenes:
    """The trials to run. If they are simulated, `sweep` and `speech` are what makes them.

    Field recordings are not `referenced`: each stands in for its own clean speech.
    """

    trials: list[Trial]
    sweep: Sweep | None = None
    speech: Speech | None = None
    built_in: bool = False
    referenced: bool = True

    @property
    def recordings(self) -> list[Recording]:
        """Those of all trials, once each."""
        return list({one.id: one for trial in self.trials for one in trial.recordings}.values())

    @property
    def transcripts(self) -> list[str]:
        """Those that there are."""
        return [one.text for one in self.recordings if one.text]


def read_scenes(
    options: Mapping[str, Any], recogniser: Recogniser | None, connected: bool
) -> Scenes:
    """Read the conditions. Without any speech, they are simulated on the probe for such a task."""
    if "choose" not in options:
        return _all_scenes(options, recogniser, connected)
    if options["choose"] < 1:
        raise InputError("--choose is a number of conditions, such as 20")
    scenes = _all_scenes(
        options if options.keys() & {*_RECORDED, "snr_from"} else WIDE_GRID | dict(options),
        recogniser,
        connected,
    )
    return replace(scenes, trials=choose_trials(scenes.trials, options["choose"]))


def _all_scenes(
    options: Mapping[str, Any], recogniser: Recogniser | None, connected: bool
) -> Scenes:
    denoisers = _denoisers(options, recogniser)
    if any(name in options for name in _RECORDED):
        recordings = _recorded(options)
        if recordings[0].noisy is not None:
            if clash := ", ".join(f"--{x.replace('_', '-')}" for x in _SIMULATING if x in options):
                raise InputError(f"the noisy audio exists already, so {clash} cannot apply")
            processed = {
                name: _processed(recordings, output)
                for name, output in options.get("processed", {}).items()
            }
            if taken := sorted(processed.keys() & denoisers.keys()):
                raise InputError(f"--processed needs a name of its own, not {listing(taken)}")
            referenced = bool(options.keys() & {"clean", "manifest"})
            return Scenes(recorded_trials(recordings, denoisers, processed), referenced=referenced)
        if "processed" in options or "speech" in options:
            raise InputError(
                "--processed and --speech cannot go with a manifest that has no noisy_wav"
            )
    elif "speech" in options:
        recordings = recordings_of(options["speech"], options.get("data_root"))
    else:
        speech = built_in_speech(recogniser, connected)
        if speech is None:
            raise InputError(
                "the built-in speech is English, and this recogniser does not seem to be. "
                "Pass clean speech in its language with --speech, or --language en."
            )
        sweep = _sweep(options, denoisers)
        return Scenes(sweep.trials(speech), sweep, speech, built_in=True)
    sweep, speech = _sweep(options, denoisers), Speech(recordings)
    return Scenes(sweep.trials(speech), sweep, speech)


def built_in_speech(recogniser: Recogniser | None, connected: bool) -> Speech | None:
    """Return the probe for a kind of task, unless the recogniser is known not to be English."""
    if recogniser and not recogniser.english:
        return None
    return Speech(probe("sentences" if connected else "words"))


def recordings_of(source: Any, data_root: Any = None) -> list[Recording]:
    """List a folder or a manifest, or wrap waveforms and ``(waveform, transcript)`` pairs."""
    if _is_path(source):
        return read_recordings(source, data_root)
    if _is_array(source) and source.ndim == 1:
        source = [source]
    pairs = [item if isinstance(item, tuple) else (item, None) for item in source]
    if not pairs:
        raise InputError("the list of waveforms is empty")
    return [
        Recording(f"utt{n}", Clip(Path(audio)) if _is_path(audio) else torch.as_tensor(audio), text)
        for n, (audio, text) in enumerate(pairs)
    ]


def _recorded(options: Mapping[str, Any]) -> list[Recording]:
    if "manifest" in options and not {"clean", "noisy"} & options.keys():
        return read_manifest(options["manifest"], options.get("data_root"))
    if "manifest" in options or "noisy" not in options:
        raise InputError("give existing pairs as --clean with --noisy, or as --manifest")
    if "clean" not in options:
        field = recordings_of(options["noisy"], options.get("data_root"))
        audio = [one.clean if one.noisy is None else one.noisy for one in field]
        return [replace(one, clean=x, noisy=x) for one, x in zip(field, audio, strict=True)]
    if _is_path(options["clean"]) and _is_path(options["noisy"]):
        return pair_folders(options["clean"], options["noisy"], options.get("data_root"))
    recordings = recordings_of(options["clean"], options.get("data_root"))
    noisy = _processed(recordings, options["noisy"])
    return [replace(one, noisy=audio) for one, audio in zip(recordings, noisy, strict=True)]


def _processed(recordings: list[Recording], output: Any) -> Sequence[Audio]:
    if _is_path(output):
        return match_processed(recordings, output)
    waves = [recording.clean for recording in recordings_of(output)]
    if len(waves) != len(recordings):
        raise InputError(f"there are {len(recordings)} clean waveforms, but {len(waves)} others")
    return waves


def _sweep(options: Mapping[str, Any], denoisers: Mapping[str, Denoiser | None]) -> Sweep:
    snrs = options.get("snr", DEFAULT_SNRS if "noise" in options else [None])
    snrs = snrs.split(",") if isinstance(snrs, str) else snrs
    snrs = [parse_snr(snr) for snr in (snrs if isinstance(snrs, Iterable) else [snrs])]
    if not snrs:
        raise InputError("the list of SNRs is empty")
    noises = _named(options.get("noise", "pink"), "noise", _noise)
    if "snr_from" in options:
        noises, snrs = _on_site(options, noises)
    rooms = _named(options.get("room", NONE), "room", _room)
    by_label = {None if name == NONE else name: response for name, response in rooms.items()}
    return Sweep(noises, snrs, by_label, denoisers, seed_of(options))


def _on_site(
    options: Mapping[str, Any], noises: dict[str, torch.Tensor]
) -> tuple[dict[str, torch.Tensor], list[float | None]]:
    """Return the noise and the SNR of a recording. Without a noise, that of its pauses is taken."""
    if "snr" in options or len(noises) > 1:
        raise InputError("--snr-from measures the SNR in one noise. Drop --snr, or other noises.")
    source = options["snr_from"]
    recording = _sounding(source, "recording")
    try:
        if "noise" not in options:
            noises = {_short_name(source, "site"): noise_in(recording)}
            note("The noise is that of the recording's pauses. If it comes in bursts, add --noise.")
        return noises, [measure_snr(recording, *noises.values())]
    except InputError as error:
        raise InputError(f"--snr-from {source if _is_path(source) else ''}: {error}") from error


def _noise(source: Any) -> torch.Tensor:
    if isinstance(source, str) and source in NOISES:
        return builtin_noise(source)
    if _is_path(source) and not Path(source).exists():
        raise InputError(
            f"no such noise file: {source}. The built-in noises are {listing(NOISES)}."
        )
    return _sounding(source, "noise")


def _room(source: Any) -> torch.Tensor | None:
    if isinstance(source, str) and source in (NONE, TELEPHONE):
        return None
    response = _sounding(source, "impulse response")
    if len(response) > MAX_RESPONSE_SECONDS * SAMPLE_RATE:
        raise InputError(f"an impulse response may last {MAX_RESPONSE_SECONDS} s at most")
    return response


def _sounding(source: Any, what: str) -> torch.Tensor:
    wave = read_audio(source if _is_path(source) else torch.as_tensor(source))
    if len(wave) < 2 or wave.min() == wave.max():
        raise InputError(f"the {what} {source if _is_path(source) else 'given'} is digital silence")
    return wave


def _denoisers(
    options: Mapping[str, Any], recogniser: Recogniser | None
) -> dict[str, Denoiser | None]:
    chosen = options.get("denoiser", NONE)
    chosen = [name.strip() for name in chosen.split(",")] if isinstance(chosen, str) else chosen

    def load(item: Any) -> Denoiser | None:
        return item if callable(item) else load_denoiser(str(item), device_of(options))

    denoisers = _named(chosen, "denoiser", load)
    cepstral = [name for name, one in denoisers.items() if isinstance(one, CepstralFrontEnd)]
    if cepstral and not (recogniser and recogniser.takes_cepstra):
        raise InputError(
            f"{listing(cepstral)} gives cepstra, which only pocketsphinx's en-us takes"
        )
    return denoisers


def _named(items: Any, kind: str, load: Callable[[Any], Any]) -> dict[str, Any]:
    """Load one item or several. A file is named by its stem, unless two files share that."""
    if not isinstance(items, Mapping):
        single = _is_path(items) or _is_array(items) or callable(items)
        listed = [items] if single else list(items)
        listed = list({str(x) if _is_path(x) else id(x): x for x in listed}.values())
        counts = Counter(names := [_short_name(item, kind) for item in listed])
        items = {
            name if counts[name] == 1 else str(item) if _is_path(item) else f"{name}{number}": item
            for number, (name, item) in enumerate(zip(names, listed, strict=True), 1)
        }
    if not items:
        raise InputError(f"the list of {kind}s is empty")
    return {name: load(item) for name, item in items.items()}


def _short_name(item: Any, kind: str) -> str:
    if not _is_path(item):
        return str(getattr(item, "__name__", kind))
    name = Path(item).stem if Path(item).is_file() else Path(item).name
    return str(item) if name in ("", NONE, TELEPHONE) else name  # These two have a meaning.


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_array(item: object) -> bool:
    return isinstance(item, torch.Tensor | np.ndarray)
