"""Decode with tuned and with grown language models. A run resumes.

    python -m benchmarks.language.improving [pocketsphinx | wav2vec2] [fit | test]

A side's speech is cut into two halves with different speakers. Each half is decoded with a model
that was tuned on the other half's transcripts, and on those of the side's test-other speech.
"""

import itertools
import math
import sys
from collections import Counter
from functools import partial

import numpy as np

from benchmarks import corpus, recognisers, tasks
from benchmarks.language import models, truth
from speechbrain_asrperf import grow_vocab, tune_lm
from speechbrain_asrperf.api.improvement import with_words
from speechbrain_asrperf.language.arpa import read_arpa, write_arpa
from speechbrain_asrperf.tuning.growing import SURCHARGES
from speechbrain_asrperf.tuning.training import PENALTIES

MIXED = {
    "fit": ("novels-wb", "speeches-kn", "meetings-wb"),
    "test": ("novels-kn", "wikipedia-kn", "queries-wb"),
}
BASELINE, CONTROL = "perplexity, mixture", "perplexity, mixture and words"
TRIED = {"acoustic-perplexity": (0.3, 1.0, 3.0, 10.0), "sawer": (0.1, 0.3, 1.0, 3.0)}
GROWN, ADDED = "novels-1500", 1500


def tuned_errors(recogniser: str, side: str, objective: str, penalty: float) -> tuple:
    speakers = [one.labels["speaker"] for one in models.speech(side)]
    middle = speakers.index(speakers[len(speakers) // 2])
    other = [one.text for one in corpus.speech(side, "librispeech_test_other")]
    # Under a huge floor, acoustic perplexity is perplexity.
    options = {"objective": objective} if objective in TRIED else {"smoothing": 1e6}
    lms, found = [models.model(side, name) for name in MIXED[side]], []
    for half, (decoded, read) in enumerate(itertools.permutations(np.s_[:middle, middle:])):
        out = corpus.WORK / "tuned" / f"{recogniser}-{side}-{objective}-{penalty}-{half}.arpa"
        if not out.exists():
            text, model = models.transcripts(side)[read] + other, recognisers.MODELS[recogniser]
            tune_lm(lms, text, out, penalty=penalty, model=model, **options)
        found.append(truth.errors(recogniser, side, out, only=decoded))
    return np.hstack(found), {}


def grown_errors(recogniser: str, added_by: str) -> tuple:
    """Grow a test model on the half of the novels that it was not built from."""
    lm, out = models.model("test", GROWN), corpus.WORK / "tuned" / f"{recogniser}-{added_by}.arpa"
    sentences = models.text("test", "novels")[1::2]
    if added_by in SURCHARGES:
        text, model = map(" ".join, sentences), recognisers.MODELS[recogniser]
        grown = grow_vocab(lm, text, add=ADDED, out=out, objective=added_by, model=model)
        assert len(grown.added) == ADDED
    else:
        model, counts = read_arpa(lm), Counter(itertools.chain(*sentences))
        say = tasks.lexicon() if recogniser == recognisers.DEFAULT else counts
        new = [x for x, _ in counts.most_common() if x not in model.index and x in say][:ADDED]
        tokens = counts.total() + len(sentences)
        write_arpa(out, with_words(model, {word: math.log(counts[word] / tokens) for word in new}))
    return truth.errors(recogniser, "test", out), {}


def show(rows: list[dict]) -> None:
    """Print each row's change in errors from the first, with its standard error."""
    for row in rows:
        first, errors = truth.errors_in(rows[0]), truth.errors_in(row)
        change = 100 * np.array([(errors - first).sum(), truth.standard_error(errors, first)])
        print(*list(row.values())[:-1], "{:+.1f}% ± {:.1f}".format(*change / first.sum()))


def main(recogniser: str = recognisers.DEFAULT, side: str = "test") -> None:
    runs = [(name, penalty) for name, penalties in TRIED.items() for penalty in penalties]
    if side == "test":
        runs = [*PENALTIES.items(), (CONTROL, PENALTIES["acoustic-perplexity"])]
    keys = [{"side": side, "objective": a, "penalty": b} for a, b in [(BASELINE, 1e6), *runs]]
    folder = recognisers.results(recogniser)
    rows = truth.add_rows(folder / "tuned.csv", keys, partial(tuned_errors, recogniser))
    show([row for row in rows if row["side"] == side])
    if side == "test":
        keys = [{"added_by": name} for name in ("frequency", *SURCHARGES)]
        show(truth.add_rows(folder / "grown.csv", keys, partial(grown_errors, recogniser)))


if __name__ == "__main__":
    main(*sys.argv[1:])
