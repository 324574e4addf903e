"""Denoisers that people deploy, which are no part of this project.

To decode their points, supply a module whose ``DENOISERS`` maps each of `NAMES` to a function of a
16 kHz waveform, and name it in ``ASRPERF_DENOISERS``. Their committed rows are judged without it.
"""

import importlib
import os
from functools import cache, lru_cache

import torch

from speechbrain_asrperf.frontends.registry import load_denoiser

NAMES = {"fit": ("rnnoise", "dtln", "deepfilternet"), "test": ("webrtc", "gtcrn", "ul-unas")}
MODULE = os.environ.get("ASRPERF_DENOISERS")


def among(name: str) -> bool:
    return any(name in names for names in NAMES.values())


@cache
def denoiser(name: str):
    """Return one of these, or one of the package's own."""
    if not among(name):
        return load_denoiser(name)
    return remembering(importlib.import_module(MODULE).DENOISERS[name])


def remembering(process):
    """Process each waveform once, though several tasks or methods hear it."""
    return lambda wave: _run(process, wave.numpy().tobytes())


@lru_cache(maxsize=200)
def _run(process, data: bytes) -> torch.Tensor:
    return process(torch.frombuffer(bytearray(data), dtype=torch.float32))
