"""The data that recipes and benchmarks use, one side of ``split.json`` at a time.

The data folder has ``speech/SET/transcripts.tsv`` (columns path, speaker and text), ``noise/``,
``rooms/`` and ``text/``. Anything fitted, trained or chosen uses the side ``fit`` only.
"""

import json
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import Path

import torch

from speechbrain_asrperf.audio.io import Clip, read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.files import read_text, replacing
from speechbrain_asrperf.language.text import Tokeniser
from speechbrain_asrperf.tables import read_table

SPLIT = json.loads((Path(__file__).resolve().parent / "split.json").read_text())
_TITLES = {"Mr": "mister", "Mrs": "missus", "Dr": "doctor"}


class Corpus:
    """A data folder."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / "speech").is_dir():
            raise SystemExit(f"{folder} has no folder 'speech'. docs/recipes.md has the layout.")

    def speech(self, side: str, *sets: str) -> list[Recording]:
        """Return the recordings of that side's speakers. Their labels hold the speaker."""
        recordings = {}
        for name in sets:
            group = "speech_commands" if name.startswith("speech_commands") else name
            folder = self.folder / "speech" / name
            for _, row in read_table(folder / "transcripts.tsv"):
                if row["speaker"] in SPLIT["speakers"][group][side]:
                    key = row["path"].removesuffix(".flac").replace("/", "_")
                    text, labels = " ".join(Tokeniser()(row["text"])), {"speaker": row["speaker"]}
                    recordings[key] = Recording(
                        key, Clip(folder / row["path"]), text, labels=labels
                    )
        return list(recordings.values())

    def noise(self, name: str) -> torch.Tensor:
        return read_audio(self.folder / "noise" / f"{name}.flac")

    def room(self, name: str) -> torch.Tensor:
        return read_audio(next(self.folder.glob(f"rooms/{name}.*")))

    def sentences(self, text: str) -> list[list[str]]:
        """Return a text's sentences. It is named as in the split, such as ``novels:1-99``."""
        name, _, span = text.partition(":")
        lines = read_text(self.folder / "text" / f"{name}.txt").splitlines()
        if span:
            first, last = map(int, span.split("-"))
            lines = lines[first - 1 : last]
        prose = (" " if name == "novels" else "\n").join(lines)  # The novels are hard-wrapped.
        prose = re.sub(r"\b(Mr|Mrs|Dr)\.", lambda m: _TITLES[m[1]], prose).replace(" '", "'")
        tokenise = Tokeniser()
        split = (tokenise(sentence) for sentence in re.split(r"[.!?\n]", prose))
        return [words for words in split if len(words) > 1]


def build_trigram(
    path: Path, sentences: Iterable[list[str]], size: int, known: Container[str]
) -> Path:
    """Build with IRSTLM, unless it exists, a model of the `size` commonest `known` words."""
    if path.exists():
        return path
    lines = list(sentences)
    return build_model(path, lines, commonest(lines, size, known), "-n=3 -lm=wb -bo=yes")


def commonest(sentences: Iterable[list[str]], size: int, known: Container[str]) -> list[str]:
    """Return the `size` commonest `known` words, the commonest first."""
    counts = Counter(word for words in sentences for word in words if word in known)
    return [word for word, _ in counts.most_common(size)]


def build_model(path: Path, lines: list[list[str]], vocabulary: list[str], options: str) -> Path:
    """Build a model with the `options` of IRSTLM's tlm. A word that the text lacks counts once."""
    if not shutil.which("irstlm"):
        raise SystemExit("Building language models needs IRSTLM: apt-get install irstlm")
    kept, seen = set(vocabulary), {word for words in lines for word in words}
    marked = (" ".join(w if w in kept else "<unk>" for w in words) for words in lines)
    text = [f"<s> {line} </s>\n" for line in marked]
    text += [f"<unk> {word} <unk>\n" for word in vocabulary if word not in seen]
    with replacing(path.with_suffix(".txt")) as training:
        training.write_text("".join(text), encoding="utf-8")
    with replacing(path) as out:
        arguments = [f"-tr={path.with_suffix('.txt')}", *options.split(), f"-o={out}"]
        subprocess.run(["irstlm", "tlm", *arguments], check=True, capture_output=True)
    return path


def transcribed(recordings: list[Recording]) -> list[tuple[torch.Tensor, str]]:
    """Return recordings as the package's functions take them for `speech`."""
    return [(read_audio(recording.clean), recording.text) for recording in recordings]


def spread(items: list, count: int | None) -> list:
    """Take `count` items at even steps, so that all speakers are among them. None takes all."""
    return items if count is None else items[:: max(1, len(items) // count)][:count]
