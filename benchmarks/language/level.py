"""Does the user's speech bring ``rank-lms`` to the right level of WER, on easy and hard speech?

    python -m benchmarks.language.level [pocketsphinx | wav2vec2]

Every third utterance is set aside, and 30 of those are given as ``speech``. The others are the
text, and the truth.
"""

import sys
from itertools import compress

import numpy as np

from benchmarks import corpus, recognisers
from benchmarks.language import models, ranking, truth
from recipes.corpus import spread, transcribed
from speechbrain_asrperf import rank_lms
from speechbrain_asrperf.tables import write_table

SETS = {
    "librispeech_test_clean": "test",
    "librispeech_test_other": models.FRESH,
    "cmu_arctic": models.FRESH,
}
"""Each kind of speech, and the side whose models decoded it."""
MODELS = [f"{models.DRAWN}-{number}" for number in range(0, models.DRAWS, 2)]


def judge(recogniser: str, name: str, side: str) -> list[dict]:
    recordings = models.speech(side)
    in_set = {one.id for each in corpus.SIDES for one in corpus.speech(each, name)}
    chosen = np.array([one.id in in_set for one in recordings])
    given = chosen & (np.arange(len(recordings)) % 3 == 0)
    speech = transcribed(spread(list(compress(recordings, given)), 30))
    text = list(compress(models.transcripts(side), chosen & ~given))
    words = len(" ".join(text).split())
    rows = [row for row in ranking.decoded(recogniser, side) if row["model"] in MODELS]
    real = np.array([100 * truth.errors_in(row)[chosen & ~given].sum() / words for row in rows])
    paths = [str(models.model(side, row["model"])) for row in rows]

    def ours(**options) -> np.ndarray:
        ranked = rank_lms(paths, text, model=recognisers.MODELS[recogniser], **options).models
        return np.array(
            [x.word_error_rate for x in sorted(ranked, key=lambda x: paths.index(x.path))]
        )

    fitting = ranking.decoded(recogniser, "fit")
    predicted = {
        "perplexity and unknown words": ranking.regression(
            ranking.lexical("fit", fitting),
            ranking.rates(fitting),
            ranking.lexical(side, rows, text),
        ),
        "rank-lms": ours(),
        "rank-lms --speech": ours(speech=speech),
    }
    return [
        {"speech": name, "words": words, "word_error_rate": round(real.mean(), 2), "method": method}
        | {"rmse": round(np.mean((x - real) ** 2) ** 0.5, 2), "bias": round(np.mean(x - real), 2)}
        for method, x in predicted.items()
    ]


def main(recogniser: str = recognisers.DEFAULT) -> None:
    rows = [row for name, side in SETS.items() for row in judge(recogniser, name, side)]
    write_table(recognisers.results(recogniser) / "level.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
