"""Decode with every language model, and write ``results/MODEL/language-models.csv``. It resumes.

python -m benchmarks.language.truth [pocketsphinx | wav2vec2]
"""

import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks import corpus, grid, recognisers
from benchmarks.language import models
from speechbrain_asrperf.acoustics.neural.decoding import beam_search
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.scoring import count_errors
from speechbrain_asrperf.files import fingerprint, read_json, write_json
from speechbrain_asrperf.language.task import read_task
from speechbrain_asrperf.tables import write_table

CLEAN = Condition()
NOISY = {
    "pocketsphinx": {"fit": Condition("airplane", 10), "test": Condition("street", 15)},
    "wav2vec2": {"fit": Condition("restaurant", 5), "test": Condition("cafe", 5)},
}
IN_NOISE = {"pocketsphinx": 4, "wav2vec2": 16}
"""So many of each side's models, from the top, are decoded in noise too."""


def points(recogniser: str) -> list[tuple[str, str, Condition]]:
    """Return the side, the language model and the condition of every row."""
    designs = models.DESIGNS
    return [(side, name, CLEAN) for side in designs for name in designs[side]] + [
        (side, name, condition)
        for side, condition in NOISY[recogniser].items()
        for name in list(designs[side])[: IN_NOISE[recogniser]]
    ]


def _audio(side: str, condition: Condition) -> list[torch.Tensor]:
    trial = grid.Point(side, "dictation", condition).trial(models.speech(side))
    return [pair.heard for pair in trial.pairs()]


@cache
def _posteriors(recogniser: str, side: str, condition: Condition) -> list[torch.Tensor]:
    return [*map(recognisers.recogniser(recogniser).frame_scores, _audio(side, condition))]


def decoded(
    recogniser: str, side: str, lm: Path, condition: Condition = CLEAN, only: slice = np.s_[:]
) -> list[str]:
    """Return what is heard in each utterance of a side's speech, or in `only` some."""
    name = f"{recogniser} {side} {lm.stem} {condition} {fingerprint(lm)}.json"
    if not (path := corpus.WORK / "decoded" / "language" / name).exists():
        loaded = recognisers.recogniser(recogniser)
        task = read_task(None, lm, models.transcripts(side))
        if recogniser == recognisers.DEFAULT:
            with loaded.decoder(task, loaded.lexicon(), loaded.weights) as decode:
                heard = decode(_audio(side, condition)[only])
        else:
            search = beam_search(loaded.units, loaded.topology, task.model, loaded.weights, {})
            heard = [search(scores) for scores in _posteriors(recogniser, side, condition)[only]]
        write_json(path, heard)
    return read_json(path)


def errors(
    recogniser: str, side: str, lm: Path, condition: Condition = CLEAN, only: slice = np.s_[:]
) -> np.ndarray:
    """Return the errors and the words ``(2, utterances)``."""
    heard = decoded(recogniser, side, lm, condition, only)
    pairs = zip(models.transcripts(side)[only], heard, strict=True)
    return np.array([count_errors(a.split(), b.lower().split(), False) for a, b in pairs]).T


def standard_error(errors: np.ndarray, others: np.ndarray) -> float:
    """Return that of the difference in total errors between two decodings of one speech."""
    return float(np.std(errors - others, ddof=1) * np.sqrt(len(errors)))


def errors_in(row: dict) -> np.ndarray:
    return np.array(row["errors"].split(), int)


def add_rows(path: Path, keys: list[dict], measure: Callable[..., tuple]) -> list[dict]:
    """Give each of `keys` a row in a table, unless it has one. Return all the rows.

    `measure` takes a key's values, and returns the `errors` with a dictionary of more cells.
    """
    rows = corpus.saved_rows(path)
    for key in keys:
        if not any(all(row[name] == str(x) for name, x in key.items()) for row in rows):
            (wrong, words), more = measure(**key)
            cells = {
                "words": words.sum(),
                "word_error_rate": round(100 * wrong.sum() / words.sum(), 2),
            }
            row = key | more | cells | {"errors": " ".join(map(str, wrong))}
            rows.append({name: "" if x is None else str(x) for name, x in row.items()})
            write_table(path, list(row), rows)
            print(*key.values(), flush=True)
    return rows


def rows(recogniser: str, side: str) -> list[dict]:
    """Return the table's rows, after decoding those of `side` that it lacks."""
    conditions = {str(condition): condition for *_, condition in points(recogniser)}

    def measure(side: str, model: str, condition: str) -> tuple:
        found = errors(recogniser, side, models.model(side, model), conditions[condition])
        return found, asdict(models.DESIGNS[side][model])

    keys = [
        {"side": a, "model": b, "condition": str(c)} for a, b, c in points(recogniser) if a == side
    ]
    return add_rows(recognisers.results(recogniser) / "language-models.csv", keys, measure)


if __name__ == "__main__":
    for each_side in models.DESIGNS:
        rows(sys.argv[1] if len(sys.argv) > 1 else recognisers.DEFAULT, each_side)
