"""Which measure of κ best predicts the word that a recogniser really hears in place of another?

    python -m benchmarks.substitutions [pocketsphinx | wav2vec2]

The default is chosen on the fitting side. Edit distances over the same units are the baselines.
"""

import itertools
import sys
from dataclasses import replace

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from benchmarks import corpus, grid, recognisers, tasks, truth
from speechbrain_asrperf import edit_costs_of, log_confusability
from speechbrain_asrperf.acoustics.kappa import COMPRESSIONS, MEASURES
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.hearing import as_spoken
from speechbrain_asrperf.estimation.setup import idle_listener
from speechbrain_asrperf.tables import write_table

TASK = "pool-1600"
NOISES = {"fit": ("restaurant", "rain"), "test": ("cafe", "running_tap")}
SNR = 10
SCALES = np.geomspace(0.01, 3, 50)


def substitutions(recogniser, side: str) -> list[list[str]]:
    points = (grid.Point(side, TASK, Condition(noise, SNR)) for noise in NOISES[side])
    pairs = (pair for point in points for pair in truth.decoded(point, recogniser))
    return [[said, heard] for said, heard in pairs if heard and heard != said]


def log_xi(model, spoken: list[int], listener) -> np.ndarray:
    """Compare entries as ``confusions`` does."""
    words, model = as_spoken(listener, model)
    sounds = [variants[0] for variants in words.variants]
    return log_confusability(model, [sounds[at] for at in spoken], sounds).numpy()


def judge(scores: np.ndarray, spoken: list[int], heard: list[int]) -> dict[str, float]:
    """Rank each heard word among all but the spoken one. Ties count as half."""
    rows = np.arange(len(scores))
    scores = scores.astype(float)
    scores[rows, spoken] = -np.inf
    real = scores[rows, heard][:, None]
    ranks = (scores > real).sum(1) + ((scores == real).sum(1) + 1) / 2
    tempered = (torch.from_numpy(scale * scores).log_softmax(1)[rows, heard] for scale in SCALES)
    losses = [-float(log_p.mean()) for log_p in tempered]
    return {
        "errors": len(ranks),
        "top_ten_percent": round(100 * float((ranks <= 10).mean()), 1),
        "candidates_for_80_percent": round(float(np.quantile(ranks, 0.8))),
        "perplexity_of_heard": round(float(np.exp(min(losses)))),
        "best_scale": round(float(SCALES[np.argmin(losses)]), 3),
    }


def main(which: str = recognisers.DEFAULT) -> None:
    recogniser = recognisers.recogniser(which)
    lexicon = recogniser.lexicon()
    speech = [(read_audio(one.clean), one.text.split()) for one in probe("sentences")]
    models = {
        f"{measure}, {compression}": recogniser.extract(
            speech if measure == "empirical" or not recogniser.takes_cepstra else None,
            lexicon,
            measure,
            compression,
        )
        for measure, compression in itertools.product(MEASURES, COMPRESSIONS)
    }
    rows = []
    for side in corpus.SIDES:
        (part,) = tasks.parts(side, TASK)
        sounds = [lexicon.pronounce(entry)[0] for entry in part.entries]
        pairs = substitutions(recogniser, side)
        spoken, heard = (
            [part.entries.index(word) for word in words] for words in zip(*pairs, strict=True)
        )
        said = [sounds[at] for at in spoken]
        models["default, in the noise"] = recognisers.in_noise(recogniser, NOISES[side], SNR)
        models["the default's edit costs"] = edit_costs_of(recogniser.phone_model)
        listener = replace(idle_listener(recogniser, {}), task=part.task())
        scores = {name: log_xi(model, spoken, listener) for name, model in models.items()}
        if (default := recogniser.phone_model).blank:
            scores["default, without fading"] = log_confusability(default, said, sounds).numpy()
        scores["edit distance"] = -cdist(said, sounds, scorer=Levenshtein.distance, dtype=float)
        scores["edit distance over length"] = -10 * cdist(
            said, sounds, scorer=Levenshtein.normalized_distance
        )
        rows += [
            {"side": side, "method": name, **judge(x, spoken, heard)} for name, x in scores.items()
        ]
    write_table(corpus.RESULTS / f"substitutions-{which}.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
