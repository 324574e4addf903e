"""Reading a recogniser's hypotheses, and counting their errors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.audio.manifest import TEXT_COLUMNS, refuse_repeats
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.files import PathLike, read_json, read_text
from speechbrain_asrperf.language.ngram import Sentences
from speechbrain_asrperf.tables import read_table


@dataclass(frozen=True)
class Score:
    """Word accuracy, 100·(hits − insertions)/words, with its standard error in points."""

    accuracy: float
    standard_error: float
    words: int


def count_errors(said: Sequence[str], heard: Sequence[str], isolated: bool) -> tuple[int, int]:
    """Return the errors and the words of an utterance. An entry of a list counts as one word."""
    if isolated:
        return int(list(said) != list(heard)), 1
    return Levenshtein.distance(said, heard), len(said)


def score(said: Sentences, heard: Sentences, isolated: bool) -> Score:
    """Pool the errors of all utterances. The standard error takes utterances as the samples."""
    errors, words = np.array(
        [count_errors(*pair, isolated) for pair in zip(said, heard, strict=True)]
    ).T
    rate = errors.sum() / words.sum()
    spread = np.sqrt(((errors - rate * words) ** 2).sum() * len(words) / max(len(words) - 1, 1))
    return Score(float(100 * (1 - rate)), float(100 * spread / words.sum()), int(words.sum()))


def report_mismatch(said: Sentences, heard: Sentences) -> None:
    """Name the likely cause if the hypotheses are written unlike the transcripts."""
    expected = {word for words in said for word in words}
    words = [word for words in heard for word in words]
    if 5 * sum(word in expected for word in words) >= len(words):
        return
    lower = {word.lower() for word in expected}
    if 2 * sum(word.lower() in lower for word in words) > len(words):
        note("The hypotheses and the transcripts differ in case: drop --keep-case.")
    elif 2 * sum(len(word) == 1 or word.startswith("▁") for word in words) > len(words):
        note("The hypotheses seem to be letters or word pieces, but the transcripts are words.")


def read_hypotheses(path: PathLike) -> dict[str, str]:
    """Read lines of an ID and its words, a table with the columns ID and text, or a JSON object."""
    if Path(path).suffix.lower() == ".json":
        document = read_json(path)
        if not isinstance(document, dict) or not all(isinstance(x, str) for x in document.values()):
            raise InputError(f'{path} must map IDs to words: {{"utt1": "turn left"}}')
        return document
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip(" \t,;")]
    if lines and re.match(r'"?id"?\s*[,;\t]', lines[0], re.IGNORECASE):
        rows = [row for _, row in read_table(path)]
        others = [name for name in rows[0] if name != "id"]
        named = [name for name in others if name in (*TEXT_COLUMNS, "hypothesis", "hyp")]
        if len(columns := named or others) != 1:
            raise InputError(f"{path} must have the columns ID and text, not {listing(rows[0])}")
        pairs = [(row["id"], row[columns[0]]) for row in rows]
    else:
        splits = (
            re.split("\t" if "\t" in line else r"[\s,;]+", line, maxsplit=1) for line in lines
        )
        pairs = [(name.strip('" '), "".join(text)) for name, *text in splits]
    refuse_repeats(path, [name for name, _ in pairs])
    return dict(pairs)
