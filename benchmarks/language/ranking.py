"""Does ``rank-lms`` order the test side's models, and predict their errors, better than perplexity?

    python -m benchmarks.language.ranking [pocketsphinx | wav2vec2] [fit | test]

``fit`` writes ``rows-language.csv``, for ``calibrate``. ``test`` judges the shipped calibration.
"""

import itertools
import sys
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks import corpus, grid, recognisers, tasks
from benchmarks.language import models, truth
from benchmarks.truth import read_truth
from speechbrain_asrperf import perplexity, rank_lms
from speechbrain_asrperf.confusability.sentences import MISHEARD
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.calibration import SAWER_ALONE, Calibration
from speechbrain_asrperf.estimation.fitting import Form, estimates, fit_form
from speechbrain_asrperf.estimation.kind import SENTENCES
from speechbrain_asrperf.estimation.rows import Row, write_rows
from speechbrain_asrperf.tables import write_table


def decoded(recogniser: str, side: str, condition=truth.CLEAN) -> list[dict]:
    rows = truth.rows(recogniser, side)
    return [row for row in rows if (row["side"], row["condition"]) == (side, str(condition))]


@cache
def calibration_rows(recogniser: str, side: str) -> list[Row]:
    """Return a side's clean rows. Fitting adds the small domains that the grid decoded."""
    idle = setup.idle_listener(recognisers.recogniser(recogniser), {})
    truths = {}
    for row in decoded(recogniser, side):
        task = {"lm": models.model(side, row["model"]), "text": models.transcripts(side)}
        accuracy = round(100 - float(row["word_error_rate"]), 2)
        truths[row["model"]] = setup.at_task(idle, task), accuracy, row["words"]
    for name in ("digits", *tasks.NARROW) if side == "fit" else ():
        point = grid.Point(side, name, truth.CLEAN, recogniser)
        if row := read_truth(recogniser).get(point):
            listener = replace(idle, task=point.parts()[0].task())
            truths[name] = listener, float(row["accuracy"]), row["words"]
    rows, clean = [], {"cd_nonspeech": 0.0, "narrowband": 0.0}
    for name, (listener, accuracy, words) in truths.items():
        features = listener.task_features(["sawer", MISHEARD]) | clean
        features = {name: round(x, 4) for name, x in features.items()}
        error = round(np.sqrt(accuracy * (100 - accuracy) / int(words)), 2)
        labels = idle.recogniser.name, name, True, truth.CLEAN
        rows.append(Row(*labels, accuracy, error, int(words), features))
    return rows


def lexical(side: str, rows: list[dict], text: list[str] | None = None) -> np.ndarray:
    """Return 1, log perplexity and the unknown-word rate of each row's model."""
    text = text or models.transcripts(side)
    found = [perplexity(lm=models.model(side, row["model"]), text=text) for row in rows]
    return np.array([[1, np.log(x.perplexity), x.oov_rate] for x in found])


def rates(rows: list[dict]) -> np.ndarray:
    return np.array([float(row["word_error_rate"]) for row in rows])


def rmse(predicted, rows: list[dict]) -> float | None:
    return None if predicted is None else round(np.sqrt(np.mean((predicted - rates(rows)) ** 2)), 2)


def misordered(scores, rows: list[dict]) -> dict[str, str]:
    """Count the pairs in the wrong order, of those that differ by over their standard error."""
    wrong = {"one_vocabulary": [], "across_vocabularies": []}
    for (a, first), (b, second) in itertools.combinations(zip(scores, rows, strict=True), 2):
        errors = truth.errors_in(first), truth.errors_in(second)
        if abs(gap := (errors[0] - errors[1]).sum()) > truth.standard_error(*errors):
            kind = "across_vocabularies" if first["size"] or second["size"] else "one_vocabulary"
            wrong[kind].append((a - b) * gap <= 0)
    return {kind: f"{sum(pairs)} of {len(pairs)}" for kind, pairs in wrong.items()}


def reliability(rows: list[dict]) -> float:
    """Return how the errors of one vocabulary's models correlate between halves of the speech."""
    errors = np.array([truth.errors_in(row) for row in rows if not row["size"]])
    halves = np.random.default_rng(0).random((200, errors.shape[1])) < 0.5
    return round(np.mean([np.corrcoef(errors @ half, errors @ ~half)[0, 1] for half in halves]), 2)


def regression(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return new @ np.linalg.lstsq(x, y)[0]


def judge(recogniser: str, side: str, condition, drawn: bool) -> list[dict]:
    """Judge a side's `drawn` models, or else its designed ones."""
    rows, fitting = decoded(recogniser, side, condition), decoded(recogniser, "fit")
    rows = [row for row in rows if row["model"].startswith(models.DRAWN) == drawn]
    paths, options = [str(models.model(side, row["model"])) for row in rows], {}
    if condition.noise:
        options = {"noise": corpus.noise(condition.noise, "probe"), "snr": condition.snr}
    ranking = rank_lms(
        paths, models.transcripts(side), model=recognisers.MODELS[recogniser], **options
    )
    ours = sorted(ranking.models, key=lambda model: paths.index(model.path))
    x, y, old = lexical(side, rows), rates(rows), lexical("fit", fitting)
    others = ~np.eye(len(rows), dtype=bool)
    methods = {}  # Scores, predictions from the fitting side, and those from the other test models.
    for name, width in (("perplexity", 2), ("perplexity and unknown words", 3)):
        carried = regression(old[:, :width], rates(fitting), x[:, :width])
        left_out = np.hstack([regression(x[k, :width], y[k], x[~k, :width]) for k in others])
        scores = x[:, 1] if width == 2 else carried
        methods[name] = (scores, None, None) if condition.noise else (scores, carried, left_out)
    methods["SAWER"] = [model.sawer for model in ours], None, None
    predicted, left_out = np.array([model.word_error_rate for model in ours]), None
    if not condition.noise:
        by_name = {row.task: row for row in calibration_rows(recogniser, side)}
        own = [by_name[row["model"]] for row in rows]
        shipped = Calibration.shipped_for(own[0].recogniser)
        form = Form(tuple(shipped.choices(SENTENCES, False, SAWER_ALONE)[0].measures), falling=True)
        fits = (fit_form(form, [*itertools.compress(own, k)], False) for k in others)
        left_out = 100 - np.hstack(
            [estimates(f, [r], False) for f, r in zip(fits, own, strict=True)]
        )
    methods["rank-lms"] = predicted, predicted, left_out
    labels = {"side": side, "condition": str(condition), "drawn": int(drawn), "models": len(rows)}
    labels["reliability"] = reliability(rows)
    return [
        labels
        | {"method": name}
        | misordered(scores, rows)
        | {"rmse_from_fitting_side": rmse(carried, rows), "rmse_left_out": rmse(left_out, rows)}
        for name, (scores, carried, left_out) in methods.items()
    ]


def main(recogniser: str = recognisers.DEFAULT, side: str = "test") -> None:
    folder = recognisers.results(recogniser)
    if side == "fit":
        write_rows(folder / "rows-language.csv", calibration_rows(recogniser, side))
        return
    sets = (truth.CLEAN, True), (truth.CLEAN, False), (truth.NOISY[recogniser]["test"], False)
    rows = [row for one in sets for row in judge(recogniser, "test", *one)]
    rows += judge(recogniser, models.FRESH, truth.CLEAN, True)
    write_table(folder / "ranking.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
