"""Telling speech frames from pauses by their power, and measuring the level of speech."""

import math
from itertools import pairwise

import numpy as np
import scipy
import torch
lazy import pocketsphinx

from speechbrain_asrperf.audio.io import HOP, SAMPLE_RATE, to_pcm

Span = tuple[int, int]
"""The samples at which a stretch starts and stops."""
MARGIN_DB = 20.0
"""A frame is speech if it is no further than this below the mean of the speech frames."""
LONGEST_UTTERANCE = 20 * SAMPLE_RATE
"""A recording that is longer may hold several."""
_LOUD_LEVEL, _FRAMES_AT_ONCE = 0.05, 2000
_FRAME = SAMPLE_RATE // 40
_UTTERANCE, _PAUSE = 10 * SAMPLE_RATE, 30  # In samples, and in frames.


def detect_speech(power: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Mark the speech frames of clean signals.

    Parameters
    ----------
    power
        Frame powers ``(batch, frames)``.
    valid
        False for frames that are padding.
    """
    speech = valid
    for _ in range(4):  # The level depends on the frames chosen. It settles in a few rounds.
        level = (power * speech).sum(-1, keepdim=True) / speech.sum(-1, keepdim=True)
        speech = valid & (power >= level * 10 ** (-MARGIN_DB / 10))
    return speech


def frame_power(waves: torch.Tensor, frame: int = _FRAME, hop: int = HOP) -> torch.Tensor:
    """Return the power ``(..., frames)`` about each frame's mean, so an offset is not sound."""
    return waves.unfold(-1, min(frame, waves.shape[-1]), hop).var(-1, correction=0)


def speech_power(wave: torch.Tensor) -> float:
    """Return the mean power of the speech frames of one clean waveform."""
    power, speech = _frames(wave)
    return float(power[speech].mean())


def spoken_spans(wave: torch.Tensor, pause: float = math.inf) -> list[Span]:
    """Return the speech of one clean waveform, cut at each pause of over so many samples."""
    speech = np.flatnonzero(_frames(wave)[1]) * HOP
    runs = np.split(speech, np.flatnonzero(np.diff(speech) > pause) + 1)
    return [(int(run[0]), int(run[-1]) + _FRAME) for run in runs]


def utterance_spans(wave: torch.Tensor, longest: int = 60 * SAMPLE_RATE) -> list[Span]:
    """Return the span of a recording, or if it passes `longest`, those of its pieces.

    Recognisers hear such a recording an utterance at a time, and networks do worse on more. So it
    is cut about every ten seconds, where it is quietest.
    """
    count, cuts = round(len(wave) / _UTTERANCE) if len(wave) > longest else 1, []
    for first in (len(wave) * n // count - _UTTERANCE // 3 for n in range(1, count)):
        power = frame_power(wave[first : first + 2 * _UTTERANCE // 3]).unfold(0, _PAUSE, 1)
        cuts.append(first + (int(power.sum(1).argmin()) + _PAUSE // 2) * HOP)
    return list(pairwise([0, *cuts, len(wave)]))


def voiced_spans(wave: torch.Tensor) -> list[Span]:
    """Return the utterances that an endpointer finds in a noisy recording. A short one is whole.

    If it finds none, that is all of the recording. The constants are from the fitting side.
    """
    if len(wave) <= LONGEST_UTTERANCE:
        return [(0, len(wave))]
    detector = pocketsphinx.Vad(pocketsphinx.Vad.STRICT)
    size = detector.frame_bytes // 2
    frames = wave.unfold(0, size, size)
    levels = frames.std(1)
    gain = _LOUD_LEVEL / levels[levels > 0].quantile(0.99) if levels.any() else 1.0
    voiced = [
        detector.is_speech(frame.tobytes())
        for block in frames.split(_FRAMES_AT_ONCE)
        for frame in to_pcm(((block - block.mean(1, keepdim=True)) * gain).clamp(-1, 1))
    ]
    steady = scipy.ndimage.uniform_filter1d(np.array(voiced, float), 10) > 0.85
    padded = scipy.ndimage.maximum_filter1d(steady.astype(int), 16)
    runs = size * np.flatnonzero(np.diff(padded, prepend=0, append=0)).reshape(-1, 2)
    return [
        (first + start, first + stop)
        for first, last in runs.tolist() or [(0, len(wave))]
        for start, stop in utterance_spans(wave[first:last], LONGEST_UTTERANCE)
    ]


def _frames(wave: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    power = frame_power(wave)
    return power, detect_speech(power, torch.ones_like(power, dtype=torch.bool))
