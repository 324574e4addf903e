"""Decode with every language model, and write ``results/MODEL/language-models.csv``. It resumes.

python -m benchmarks.language.truth [pocketsphinx | wav2vec2]
"""

import sys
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
from speechbrain_asrperf.files import fingerprint, read_json, replacing, write_json
from speechbrain_asrperf.language.task import read_task
from speechbrain_asrperf.tables import read_table, write_table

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
    return [
        (side, name, condition)
        for side in corpus.SIDES
        for condition, count in ((CLEAN, None), (NOISY[recogniser][side], IN_NOISE[recogniser]))
        for name in list(designs[side])[:count]
    ]


def _audio(side: str, condition: Condition) -> list[torch.Tensor]:
    trial = grid.Point(side, "dictation", condition).trial(models.speech(side))
    return [pair.heard for pair in trial.pairs()]


@cache
def _posteriors(recogniser: str, side: str, condition: Condition) -> list[torch.Tensor]:
    path = corpus.WORK / "posteriors" / f"{recogniser} {side} {condition}.pt"
    if not path.exists():
        scores = recognisers.recogniser(recogniser).frame_scores
        with replacing(path) as temporary:
            torch.save([scores(wave) for wave in _audio(side, condition)], temporary)
    return torch.load(path)


def decoded(recogniser: str, side: str, lm: Path, condition: Condition = CLEAN) -> list[str]:
    """Return what is heard in each utterance of a side's speech."""
    name = f"{recogniser} {side} {lm.stem} {condition} {fingerprint(lm)}.json"
    if not (path := corpus.WORK / "decoded" / "language" / name).exists():
        loaded = recognisers.recogniser(recogniser)
        task = read_task(None, lm, models.transcripts(side))
        if recogniser == recognisers.DEFAULT:
            with loaded.decoder(task, loaded.lexicon(), loaded.weights) as decode:
                heard = decode(_audio(side, condition))
        else:
            search = beam_search(loaded.units, loaded.topology, task.model, loaded.weights, {})
            heard = [search(scores) for scores in _posteriors(recogniser, side, condition)]
        write_json(path, heard)
    return read_json(path)


def errors(recogniser: str, side: str, lm: Path, condition: Condition = CLEAN) -> np.ndarray:
    """Return the errors and the words ``(2, utterances)``."""
    pairs = zip(models.transcripts(side), decoded(recogniser, side, lm, condition), strict=True)
    return np.array([count_errors(a.split(), b.lower().split(), False) for a, b in pairs]).T


def _path(recogniser: str) -> Path:
    return recognisers.results(recogniser) / "language-models.csv"


def read_truth(recogniser: str) -> dict[tuple[str, str, str], dict]:
    """Return the rows by side, language model and condition."""
    rows = read_table(_path(recogniser)) if _path(recogniser).exists() else []
    return {(row["side"], row["model"], row["condition"]): row for _, row in rows}


def main(recogniser: str = recognisers.DEFAULT) -> None:
    rows = read_truth(recogniser)
    for side, name, condition in points(recogniser):
        if (key := (side, name, str(condition))) in rows:
            continue
        wrong, words = errors(recogniser, side, models.model(side, name), condition)
        row = dict(zip(("side", "model", "condition"), key, strict=True))
        row |= asdict(models.DESIGNS[side][name]) | {"words": words.sum()}
        row["word_error_rate"] = round(100 * wrong.sum() / words.sum(), 2)
        rows[key] = row | {"errors": " ".join(map(str, wrong))}
        write_table(_path(recogniser), list(rows[key]), rows.values())
        print(*key, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
