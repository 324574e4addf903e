"""Rehearsal of lists, on other samples of the user's speech. A run resumes.

    python -m benchmarks.samples

The grid's test side has one sample of each kind of speech, so its error hides the luck of the draw.
Here each other share of that speech is in turn the user's, and the rest is decoded.
"""

from dataclasses import replace

from benchmarks import accuracy, cases, features, grid, recognisers, tasks, truth
from recipes.corpus import spread

MODEL, POINTS, MOST_ENTRIES = recognisers.DEFAULT, 56, 800
METHODS = ("rehearsal, own speech", "rehearsal, built-in probe")


def rows(case: tuple) -> list[dict]:
    (row, point), bench = case, accuracy.bench(MODEL)
    real = truth.scored(point, recognisers.recogniser(MODEL))
    row = replace(row, features=features.features_of(point))
    return cases.measured_rows(real, {x: bench.prediction(x, row) for x in METHODS})


def main() -> None:
    lists = [
        row
        for row in accuracy.bench(MODEL).test
        if accuracy.in_group(row, "all") and tasks.turns(row.task) > 1
        if int(row.task.partition("-")[2]) <= MOST_ENTRIES
    ]
    named = {}
    for number, row in enumerate(spread(lists, POINTS)):
        turn = 1 + number % (tasks.turns(row.task) - 1)
        point = grid.Point(cases.SIDE, row.task, row.condition, MODEL, turn)
        named[f"{row.task} {row.condition}, turn {turn}"] = row, point
    cases.complete("samples", MODEL, named, rows)


if __name__ == "__main__":
    main()
