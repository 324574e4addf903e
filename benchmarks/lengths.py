"""Rehearsal on speech unlike the task: sentences for a list, and single words for sentences.

    python -m benchmarks.lengths [pocketsphinx | wav2vec2]

The speech is LibriSpeech's, whole or cut. The points are those of `own_speech` that have
LibriSpeech or Speech Commands, and for a network just the lists. A run resumes.
"""

import sys
from functools import partial

from benchmarks import accuracy, cases, own_speech, recognisers, tasks
from benchmarks.own_speech import CUT, PAIRS, REHEARSAL, WHOLE, WORDS
from speechbrain_asrperf.estimation.rows import Row


def predictions(model: str, row: Row) -> dict:
    usual = REHEARSAL, "rehearsal, built-in probe"
    found = {x: accuracy.bench(model).prediction(x, row) for x in usual}
    for form in [WORDS] if row.connected else [CUT, PAIRS, WHOLE]:
        found[form] = own_speech.prediction(model, row, form)
    if not row.connected:
        found["pairs"] = found[PAIRS].halfway_to(found[WHOLE])
    return {f"{tasks.family_of(row.task)}: {name}": x for name, x in found.items()}


def main(model: str = recognisers.DEFAULT) -> None:
    families = ("cut", "commands", *["dictation"] * (model == recognisers.DEFAULT))
    points = [row for row in own_speech.points(model) if tasks.family_of(row.task) in families]
    cases.judge_rows("lengths", model, points, partial(predictions, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
