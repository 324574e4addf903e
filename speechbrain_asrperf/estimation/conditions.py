"""The one pipeline from clean speech to what a recogniser hears.

`simulate`, `measure` and `estimate` all draw their audio from a list of `Trial`.
"""

import itertools
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
import torch

from speechbrain_asrperf.audio.detection import speech_power
from speechbrain_asrperf.audio.io import HOP, SAMPLE_RATE, Audio, Clip, read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.audio.mixing import add_noise, draw_noise, reverberate, telephone_band
from speechbrain_asrperf.audio.timing import find_slips, overall_delay, remove_lag
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.frontends.cepstral import CepstralFrontEnd
from speechbrain_asrperf.frontends.registry import KEEP_TIMING, NONE, Denoiser
from speechbrain_asrperf.tables import parse_number

TELEPHONE = "telephone"
CLEAN_SNR = ("clean", "inf", NONE)
MIN_SECONDS = 0.1
MAX_CONDITIONS = 10_000
MAX_SIMULATED_HOURS = 10
_MAX_LENGTH_GAP_S = 0.3
_MAX_DRIFT = 2e-4  # Between two clocks.


@dataclass(frozen=True)
class Condition:
    """The labels of a condition. None means no noise or room, or that it is not known."""

    noise: str | None = None
    snr: float | None = None
    room: str | None = None
    denoiser: str = NONE

    @classmethod
    def from_labels(cls, labels: Mapping[str, str], where: str) -> Condition:
        """Read the cells of a table."""
        snr = parse_snr(labels.get("snr") or NONE, f"{where}: snr")
        noise, room, denoiser = (labels.get(key) or None for key in ("noise", "room", "denoiser"))
        return cls(noise, snr, room, denoiser or NONE)

    def __str__(self) -> str:
        snr = None if self.snr is None else f"{self.snr:g}dB"
        denoiser = None if self.denoiser == NONE else self.denoiser
        return " ".join(filter(None, (self.noise, snr, self.room, denoiser))) or "clean"


def parse_snr(value: str | float | None, where: str = "--snr") -> float | None:
    """Return an SNR in dB, or None for clean speech."""
    text = str(value).strip().lower().removesuffix("db").strip()
    if text in CLEAN_SNR:
        return None
    snr = parse_number(text, where)
    if abs(snr) > 120:
        raise InputError(f"{where}: {snr:g} dB is outside −120 to 120")
    return snr


@dataclass(frozen=True)
class Pair:
    """An utterance, clean and as the recogniser gets it.

    Attributes
    ----------
    heard
        A waveform, or cepstra ``(frames, 13)`` if `front_end` is set.
    delay
        By how many samples `heard` lags `clean`.
    slips
        If that changes along the way, what `find_slips` adds to it.
    given
        The pair of waveforms that `front_end` was given.
    """

    id: str
    text: str | None
    clean: torch.Tensor
    heard: torch.Tensor
    delay: int = 0
    front_end: CepstralFrontEnd | None = None
    slips: Sequence[int] = ()
    given: Pair | None = None

    @cached_property
    def without_lag(self) -> torch.Tensor:
        """The heard signal at the pace of the clean one. If it leads, it lacks a start."""
        return remove_lag(self.heard, max(self.delay, 0), self.slips)

    def during(self, start: int, stop: int) -> tuple[torch.Tensor, float]:
        """Return what is heard of some clean samples, and how much it lacks at its start.

        That is a share of its own length.
        """
        lead, step = max(-self.delay, 0), HOP if self.front_end else 1
        heard, least = self.without_lag, round(MIN_SECONDS * SAMPLE_RATE) // step
        first = max(min((start - lead) // step, len(heard) - least), 0)
        last = max((stop - lead) // step, first + least) if stop < len(self.clean) else None
        return heard[first:last], max(lead - start, 0) / (step * len(heard[first:last]))

    def in_step(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the heard signal and its reference, of one kind and length, without the delay."""
        heard, clean = self.without_lag, self.clean[max(-self.delay, 0) :]
        if self.front_end:
            clean = self.front_end.reference(clean)
        length = min(len(heard), len(clean))
        return heard[:length], clean[:length]


@dataclass(frozen=True)
class Trial:
    """A condition, with a way to make its audio one utterance at a time.

    `clean` gives the waveform of the recording at a position. Trials of one speech share it.
    `source` is the same trial before its denoiser, if it has one.
    """

    condition: Condition
    recordings: Sequence[Recording]
    pairs: Callable[[], Iterator[Pair]]
    clean: Callable[[int], torch.Tensor]
    source: Trial | None = None

    @property
    def trusted(self) -> bool:
        """Whether all its transcripts are surely right, as the built-in probe's are."""
        return all(recording.trusted for recording in self.recordings)

    def clean_of(self, key: str) -> torch.Tensor:
        """As `clean`, for the recording with that ID."""
        return self.clean(self._positions[key])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {recording.id: at for at, recording in enumerate(self.recordings)}


class Speech:
    """Clean recordings, read once and kept for all conditions."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.recordings = recordings

    @cached_property
    def waves(self) -> list[torch.Tensor]:
        waves, samples = [], 0
        for recording in self.recordings:
            waves.append(read_reference(recording))
            if (samples := samples + len(waves[-1])) > MAX_SIMULATED_HOURS * 3600 * SAMPLE_RATE:
                raise InputError(f"the speech is over the limit of {MAX_SIMULATED_HOURS} hours")
        return waves

    def wave(self, at: int) -> torch.Tensor:
        return self.waves[at]

    @cached_property
    def powers(self) -> list[float]:
        return [speech_power(wave) for wave in self.waves]


def read_reference(recording: Recording) -> torch.Tensor:
    """Read clean speech, and refuse what cannot serve as a reference."""
    wave, name = read_audio(recording.clean), _name(recording, recording.clean)
    if len(wave) < MIN_SECONDS * SAMPLE_RATE:
        raise InputError(f"{name} is shorter than {MIN_SECONDS} s")
    if wave.min() == wave.max():
        raise InputError(f"{name} holds no speech: it is digital silence")
    return wave


def _reader(recordings: Sequence[Recording]) -> Callable[[int], torch.Tensor]:
    """Keep only the last waveform. That spares a single long recording a second reading."""
    return lru_cache(maxsize=1)(lambda at: read_reference(recordings[at]))


def clean_trial(recordings: Sequence[Recording]) -> Trial:
    """Return speech as it is. Only one utterance is in memory at a time."""
    read = _reader(recordings)

    def pairs() -> Iterator[Pair]:
        for at, recording in enumerate(recordings):
            yield Pair(recording.id, recording.text, wave := read(at), wave)

    return Trial(Condition(), recordings, pairs, read)


def simulated_trials(
    speech: Speech,
    noises: Mapping[str, torch.Tensor],
    snrs: Sequence[float | None],
    rooms: Mapping[str | None, torch.Tensor | None],
    denoisers: Mapping[str, Denoiser | None],
    seed: int,
) -> list[Trial]:
    """Return every combination. An utterance meets the same stretch of a noise in all of them.

    The room `TELEPHONE` has no response: it limits the band of speech and noise together.
    """
    if len(noises) * len(snrs) * len(rooms) * len(denoisers) > MAX_CONDITIONS:
        raise InputError(f"that is over the limit of {MAX_CONDITIONS:,} conditions")

    def pairs(condition: Condition) -> Iterator[Pair]:
        response, denoiser = rooms[condition.room], denoisers.get(condition.denoiser)
        for recording, clean, power in zip(
            speech.recordings, speech.waves, speech.powers, strict=True
        ):
            heard = clean if response is None else reverberate(clean, response)
            if condition.noise is not None and condition.snr is not None:
                generator = np.random.default_rng([seed, zlib.crc32(recording.id.encode())])
                stretch = draw_noise(noises[condition.noise], len(clean), generator)
                heard = add_noise(heard, stretch, power, condition.snr)
            if condition.room == TELEPHONE:
                heard = telephone_band(heard)
            pair = Pair(recording.id, recording.text, clean, heard)
            yield denoised(pair, condition.denoiser, denoiser)

    def trial(place: Condition, name: str) -> Trial:
        condition = replace(place, denoiser=name)
        return Trial(condition, speech.recordings, partial(pairs, condition), speech.wave)

    conditions = dict.fromkeys(
        Condition(None if snr is None else noise, snr, room, denoiser)
        for noise, snr, room, denoiser in itertools.product(noises, snrs, rooms, denoisers)
    )
    return [_with_source(partial(trial, c), c.denoiser) for c in conditions]


def recorded_trials(
    recordings: Sequence[Recording],
    denoisers: Mapping[str, Denoiser | None],
    processed: Mapping[str, Sequence[Audio]],
) -> list[Trial]:
    """Return the conditions of pairs that exist, each behind every denoiser.

    `processed` holds, for each outside denoiser, its output for every recording.
    """
    read = _reader(recordings)

    def member(positions: list[int], at: int) -> torch.Tensor:
        return read(positions[at])

    def pairs(positions: list[int], members: list[Recording], name: str) -> Iterator[Pair]:
        delays = []
        for at, recording in zip(positions, members, strict=True):
            assert recording.noisy is not None
            pair = Pair(recording.id, recording.text, clean := read(at), clean)
            if recording.noisy is not recording.clean:  # A field recording is both.
                pair = replace(pair, heard=read_audio(recording.noisy))
                pair = _aligned(pair, _name(recording, recording.noisy))
            delays.append(pair.delay)
            yield denoised(pair, name, denoisers.get(name))
        if abs(delay := 1000 * float(np.median(delays)) / SAMPLE_RATE) >= 1:
            which = f"output of {name}" if name in processed else "degraded audio"
            note(f"The {which} has a delay of {delay:.0f} ms, which is not counted as distortion.")

    groups: dict[Condition, list[int]] = {}
    for at, recording in enumerate(recordings):
        groups.setdefault(Condition.from_labels(recording.labels, recording.id), []).append(at)

    def trial(condition: Condition, name: str) -> Trial:
        positions = groups[condition]
        members = [recordings[at] for at in positions]
        if name in processed:
            members = [replace(recordings[at], noisy=processed[name][at]) for at in positions]
        chain = "+".join(step for step in (condition.denoiser, name) if step != NONE)
        makers = partial(pairs, positions, members, name), partial(member, positions)
        return Trial(replace(condition, denoiser=chain or NONE), members, *makers)

    names = *denoisers, *processed
    return [_with_source(partial(trial, c), name) for c in groups for name in names]


def _with_source(behind: Callable[[str], Trial], denoiser: str) -> Trial:
    return replace(behind(denoiser), source=None if denoiser == NONE else behind(NONE))


def denoised(pair: Pair, name: str, denoiser: Denoiser | None) -> Pair:
    """Return a pair of waveforms behind a denoiser, which messages call `name`."""
    if denoiser is None:
        return pair
    if isinstance(denoiser, CepstralFrontEnd):
        heard = denoiser(pair.without_lag)
        return Pair(pair.id, pair.text, pair.clean, heard, min(pair.delay, 0), denoiser, given=pair)
    with torch.no_grad():  # The copy guards against a denoiser that works in place.
        heard = read_audio(torch.as_tensor(denoiser(pair.heard.clone())))
    pair = replace(pair, heard=heard)
    return pair if denoiser in KEEP_TIMING else _aligned(pair, f"the output of {name}")


def _aligned(pair: Pair, name: str) -> Pair:
    heard_s, clean_s = len(pair.heard) / SAMPLE_RATE, len(pair.clean) / SAMPLE_RATE
    if abs(heard_s - clean_s) > min(max(_MAX_LENGTH_GAP_S, _MAX_DRIFT * clean_s), clean_s / 2):
        raise InputError(
            f"{name} lasts {heard_s:.2f} s ({len(pair.heard)} samples at 16 kHz), but the clean "
            f"speech of {pair.id!r} lasts {clean_s:.2f} s ({len(pair.clean)}). Are they a pair?"
        )
    pair = replace(pair, delay=overall_delay(pair.heard, pair.clean), slips=())
    return replace(pair, slips=find_slips(*pair.in_step(), abs(len(pair.heard) - len(pair.clean))))


def _name(recording: Recording, audio: Audio) -> str:
    return str(audio) if isinstance(audio, Clip) else f"the waveform {recording.id!r}"
