"""Estimates for general English that are not told what will be said.

    python -m benchmarks.general

It takes pocketsphinx's test points with its own language model. A run resumes.
"""

from benchmarks import accuracy, cases, corpus, recognisers, tasks
from recipes.corpus import transcribed
from speechbrain_asrperf import estimate
from speechbrain_asrperf.estimation.rows import Row


def predictions(row: Row) -> dict:
    c, (part,) = row.condition, tasks.parts(cases.SIDE, tasks.GENERAL)
    options = {
        "noise": c.noise and corpus.noise(c.noise, "probe"),
        "snr": [c.snr],
        "room": c.room if c.room in (None, "telephone") else corpus.room(c.room),
        "denoiser": c.denoiser,
    }
    ways = {
        "the text that is said": {"text": [one.text for one in part.recordings]},
        "built-in text": {},
        "own speech": {"speech": transcribed(tasks.users_speech(cases.SIDE, "dictation"))},
    }
    return {name: estimate(**options, **way).conditions[0] for name, way in ways.items()}


def main() -> None:
    points = [row for row in accuracy.bench(recognisers.DEFAULT).test if row.task == tasks.GENERAL]
    cases.judge_rows("general", recognisers.DEFAULT, points, predictions)


if __name__ == "__main__":
    main()
