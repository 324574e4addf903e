"""The data in ``../shared/data``, one side of ``split.json`` at a time."""

import csv
import json
import os
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import torch

from speechbrain_asrperf.audio.io import Clip, read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.files import replacing
from speechbrain_asrperf.language.text import Tokeniser

HERE = Path(__file__).parent
DATA = Path(os.environ.get("ASRPERF_DATA", HERE.parent.parent / "shared" / "data"))
WORK = Path(os.environ.get("ASRPERF_WORK", HERE / "work"))
RESULTS = HERE / "results"
SPLIT = json.loads((HERE / "split.json").read_text())
SIDES = ("fit", "test")


@cache
def speech(side: str, *sets: str) -> list[Recording]:
    """Return the recordings of that side's speakers. Their labels hold the speaker."""
    recordings = []
    for name in sets:
        group = "speech_commands" if name.startswith("speech_commands") else name
        folder = DATA / "speech" / name
        with (folder / "transcripts.tsv").open() as stream:
            rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
        recordings += [
            Recording(
                row["path"].removesuffix(".flac").replace("/", "_"),
                Clip(folder / row["path"]),
                " ".join(Tokeniser()(row["text"])),
                labels={"speaker": row["speaker"]},
            )
            for row in rows
            if row["speaker"] in SPLIT["speakers"][group][side]
        ]
    return list({recording.id: recording for recording in recordings}.values())


@cache
def noise(name: str, use: str) -> torch.Tensor:
    """Return the half of a noise that is for the ``truth``, or the half for the ``probe``."""
    return read_audio(DATA / "noise" / f"{name}.flac").chunk(2)[("truth", "probe").index(use)]


def room(name: str | None) -> torch.Tensor | None:
    """Return an impulse response. No room, and the telephone band, have none."""
    return None if name in (None, "telephone") else read_audio(next(DATA.glob(f"rooms/{name}.*")))


@cache
def sentences(text: str) -> list[list[str]]:
    """Return the sentences of a text, named as in the split: ``novels`` or ``novels:1-100``."""
    name, _, span = text.partition(":")
    lines = (DATA / "text" / f"{name}.txt").read_text().splitlines()
    if span:
        first, last = map(int, span.split("-"))
        lines = lines[first - 1 : last]
    prose = (" " if name == "novels" else "\n").join(lines)  # The novels are hard-wrapped.
    prose = re.sub(r"\b(Mr|Mrs|Dr)\.", lambda m: _TITLES[m[1]], prose).replace(" '", "'")
    tokenise = Tokeniser()
    split = (tokenise(sentence) for sentence in re.split(r"[.!?\n]", prose))
    return [words for words in split if len(words) > 1]


_TITLES = {"Mr": "mister", "Mrs": "missus", "Dr": "doctor"}


def trigram(name: str, texts: list[str], size: int, known) -> Path:
    """Build with IRSTLM a trigram over the `size` commonest words of `texts` that are `known`."""
    path = WORK / "lm" / f"{name}.arpa"
    if not path.exists():
        lines = [words for text in texts for words in sentences(text)]
        counts = Counter(word for words in lines for word in words if word in known)
        kept = {word for word, _ in counts.most_common(size)}
        with replacing(path.with_suffix(".txt")) as training:
            marked = (" ".join(w if w in kept else "<unk>" for w in words) for words in lines)
            training.write_text("".join(f"<s> {line} </s>\n" for line in marked))
        with replacing(path) as out:
            options = [f"-tr={path.with_suffix('.txt')}", "-n=3", "-lm=wb", "-bo=yes", f"-o={out}"]
            subprocess.run(["irstlm", "tlm", *options], check=True, capture_output=True)
    return path
