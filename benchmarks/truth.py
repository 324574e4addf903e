"""Decode the grid with pocketsphinx, and add each point to ``results/truth.csv``. It resumes.

Any beginning of the grid is a fair sample of it, so a run may be stopped at any time.
"""

from dataclasses import asdict, astuple

from benchmarks import corpus, grid, tasks
from speechbrain_asrperf.acoustics.recogniser import Recogniser
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.scoring import score
from speechbrain_asrperf.files import read_json, write_json
from speechbrain_asrperf.tables import read_table, write_table

TRUTH = corpus.RESULTS / "truth.csv"


def decoded(point: grid.Point, recogniser: Recogniser) -> list[list[str]]:
    """Return what was said and what was heard, for each utterance of a point."""
    labels = (
        "" if x is None else str(x) for x in (point.side, point.task, *astuple(point.condition))
    )
    path = corpus.WORK / "decoded" / recogniser.name.rpartition("/")[2] / f"{'_'.join(labels)}.json"
    if not path.exists():
        lexicon, texts = recogniser.units.lexicon(english=True), []
        for part in tasks.parts(point.side, point.task):
            with recogniser.decoder(part.task(), lexicon, recogniser.weights) as decode:
                heard = decode([pair.heard for pair in point.trial(part.recordings).pairs()])
            texts += zip((recording.text for recording in part.recordings), heard, strict=True)
        write_json(path, texts)
    return read_json(path)


def read_truth() -> dict[grid.Point, dict[str, str]]:
    """Return the row of each point that has been decoded."""
    rows = [row for _, row in read_table(TRUTH)] if TRUTH.exists() else []
    return {grid.Point(r["side"], r["task"], Condition.from_labels(r, str(TRUTH))): r for r in rows}


def main() -> None:
    recogniser, rows = load_recogniser(None), read_truth()
    for point in (point for point in grid.points() if point not in rows):
        said, heard = (
            [t.split() for t in side] for side in zip(*decoded(point, recogniser), strict=True)
        )
        result = score(said, heard, isolated=not tasks.is_connected(point.task))
        row = {"recogniser": recogniser.name, "side": point.side, "task": point.task}
        row |= asdict(point.condition) | {name: round(x, 2) for name, x in vars(result).items()}
        rows[point] = row
        write_table(TRUTH, list(row), map(_with_numbers, rows.values()))
        print(len(rows), *row.values(), flush=True)


def _with_numbers(row: dict) -> dict:
    """Turn cells that were read back into numbers. As text, a negative one would be quoted."""
    return row | {
        name: float(row[name]) for name in ("snr", "accuracy") if row[name] not in ("", None)
    }


if __name__ == "__main__":
    main()
