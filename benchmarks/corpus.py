"""Where the benchmarks find their data, and keep their work and results."""

import os
from functools import cache
from pathlib import Path

import torch

from recipes.corpus import SPLIT, Corpus, build_trigram
from speechbrain_asrperf.tables import read_table

__all__ = ["RESULTS", "SIDES", "SPLIT", "WORK", "noise", "room", "sentences", "speech", "trigram"]

HERE = Path(__file__).parent
WORK = Path(os.environ.get("ASRPERF_WORK", HERE / "work"))
RESULTS = HERE / "results"
SIDES = ("fit", "test")


@cache
def data() -> Corpus:
    return Corpus(os.environ.get("ASRPERF_DATA", HERE.parent.parent / "shared" / "data"))


@cache
def speech(side: str, *sets: str) -> list:
    return data().speech(side, *sets)


@cache
def sentences(text: str) -> list[list[str]]:
    return data().sentences(text)


@cache
def noise(name: str, use: str) -> torch.Tensor:
    """Return the half of a noise that is for the ``truth``, or the half for the ``probe``."""
    return data().noise(name).chunk(2)[("truth", "probe").index(use)]


def room(name: str | None) -> torch.Tensor | None:
    """Return an impulse response. No room, and the telephone band, have none."""
    return None if name in (None, "telephone") else data().room(name)


def saved_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows that a run has written so far."""
    return [row for _, row in read_table(path)] if path.exists() else []


def trigram(name: str, lines, size: int, known) -> Path:
    return build_trigram(WORK / "lm" / f"{name}.arpa", lines, size, known)
