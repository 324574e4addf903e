"""Decode the grid, and add each point to ``results/MODEL/truth.csv``. A run resumes.

    python -m benchmarks.truth [pocketsphinx | wav2vec2 | an4 | whisper]

Any beginning of the grid is a fair sample of it, so a run may be stopped at any time.
"""

import sys
from dataclasses import asdict, astuple

from benchmarks import corpus, grid, recognisers, tasks
from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.scoring import Score, score
from speechbrain_asrperf.files import read_json, write_json
from speechbrain_asrperf.language.text import Tokeniser
from speechbrain_asrperf.tables import write_table


def decoded(point: grid.Point, recogniser: Recogniser) -> list[list[str]]:
    """Return what was said and what was heard, for each utterance of a point."""
    place = point.side, point.task, *astuple(point.condition), point.turn
    labels = ("" if x is None else str(x) for x in place)
    folder = recogniser.name.rpartition("/")[2] + "-shared" * point.shares_speech
    path = corpus.WORK / "decoded" / folder / f"{'_'.join(labels)}.json"
    if not path.exists():
        lexicon, texts = recogniser.lexicon(), []
        for part in point.parts():
            with recogniser.decoder(part.task(), lexicon, recogniser.weights) as decode:
                heard = decode([pair.heard for pair in point.trial(part.recordings).pairs()])
            texts += zip((recording.text for recording in part.recordings), heard, strict=True)
        write_json(path, texts)
    return read_json(path)


def scored(point: grid.Point, recogniser: Recogniser) -> Score:
    texts = zip(*decoded(point, recogniser), strict=True)
    said, heard = ([*map(Tokeniser(), side)] for side in texts)
    return score(said, heard, isolated=not tasks.is_connected(point.task))


def read_truth(model: str) -> dict[grid.Point, dict[str, str]]:
    """Return the row of each point that has been decoded."""
    path = recognisers.results(model) / "truth.csv"
    return {
        grid.Point(row["side"], row["task"], condition, model).in_turn(): row
        for row in corpus.saved_rows(path)
        for condition in [Condition.from_labels(row, str(path))]
    }


def add_truth(model: str, points: list[grid.Point]) -> None:
    recogniser, rows = recognisers.recogniser(model), read_truth(model)
    for point in (point for point in points if point not in rows):
        result = scored(point, recogniser)
        like = tasks.family_of(point.task) in recognisers.TRAINED_ON.get(model, ())
        row = {"recogniser": recogniser.name, "side": point.side, "task": point.task}
        row |= asdict(point.condition) | {name: round(x, 2) for name, x in vars(result).items()}
        rows[point] = row = row | {"like_training_data": int(like)}
        path = recognisers.results(model) / "truth.csv"
        write_table(path, list(row), map(_with_numbers, rows.values()))
        print(len(rows), *row.values(), flush=True)


def _with_numbers(row: dict) -> dict:
    """Turn cells that were read back into numbers. As text, a negative one would be quoted."""
    return row | {
        name: float(row[name]) for name in ("snr", "accuracy") if row[name] not in ("", None)
    }


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else recognisers.DEFAULT
    add_truth(name, grid.points(name))
