"""Rehearsal, on other samples of the user's speech. A run resumes.

    python -m benchmarks.samples

The grid's test side has one sample of each kind of speech, so its error hides the luck of the draw.
Here each other share of that speech is in turn the user's, and the rest is decoded.
"""

from dataclasses import replace

from benchmarks import accuracy, cases, features, grid, recognisers, tasks, truth
from recipes.corpus import spread
from speechbrain_asrperf.estimation.rows import Row

MODEL, MOST_ENTRIES = recognisers.DEFAULT, 800
LISTS, DICTATION = 56, 28  # Points.
METHODS = ("rehearsal, own speech", "rehearsal, built-in probe")


def rows(case: tuple) -> list[dict]:
    (row, point), bench = case, accuracy.bench(MODEL)
    real = truth.scored(point, recognisers.recogniser(MODEL))
    row = replace(row, features=features.features_of(point))
    return cases.measured_rows(real, {x: bench.prediction(x, row) for x in METHODS})


def judge(table: str, points: list[Row]) -> None:
    named = {}
    for number, row in enumerate(points):
        turn = 1 + number % (tasks.turns(row.task) - 1)
        point = grid.Point(cases.SIDE, row.task, row.condition, MODEL, turn)
        named[f"{row.task} {row.condition}, turn {turn}"] = row, point
    cases.complete(table, MODEL, named, rows)


def main() -> None:
    test = accuracy.bench(MODEL).test
    varied = [row for row in test if accuracy.in_group(row, "all") and tasks.turns(row.task) > 1]
    lists = [x for x in varied if not x.connected and int(x.task.partition("-")[2]) <= MOST_ENTRIES]
    judge("samples", spread(lists, LISTS))
    judge("samples-dictation", spread([row for row in varied if row.connected], DICTATION))


if __name__ == "__main__":
    main()
