"""Do the words that ``estimate`` names really fail first, as often and in the way that it says?

    python -m benchmarks.weakest [pocketsphinx | wav2vec2] [fit | test]

A run resumes.
"""

import sys
from collections import Counter

import numpy as np

from benchmarks import corpus, recognisers, tasks, word_errors
from recipes.corpus import transcribed
from speechbrain_asrperf import confusions, estimate
from speechbrain_asrperf.tables import write_table

FIRST = 3
BUILT_IN = {"built-in probe": None}
Named = list[tuple[str, str, float]]
"""Words, each with what it is heard as and its error rate."""


def named(model: str, case: word_errors.Case, real: dict[str, Counter]) -> dict[str, Named]:
    """Return each method's words. A baseline gives them all the task's estimated error rate."""
    part, condition = case.part(), case.condition
    task = {"words": part.entries, "lm": part.lm, "model": recognisers.MODELS[model]}
    task["text"] = part.lm and [one.text for one in part.recordings]
    scene = {"noise": corpus.noise(condition.noise, "probe"), "snr": condition.snr}
    scene["denoiser"] = condition.denoiser
    family = "dictation" if case.family == "phrases" else tasks.family_of(case.family)
    own = {"own speech": transcribed(tasks.users_speech(case.side, family))}
    found = {}
    for method, speech in ((own if model == recognisers.DEFAULT else {}) | BUILT_IN).items():
        (result,) = estimate(speech=speech, **task, **scene).conditions
        found[method] = [(x.spoken, x.heard, x.error_rate) for x in result.weakest]

    rate, lost, rivals = 100 - result.accuracy, Counter(), {}
    for pair in confusions(**task, top=20).pairs:
        lost[pair.spoken] += pair.probability * real[pair.spoken].total()
        rivals.setdefault(pair.spoken, pair.heard)
    plain = sorted(rivals, key=lambda x: (-real[x].total(), len(tasks.lexicon().pronounce(x)[0])))
    return found | {
        "confusions": [(word, rivals[word], rate) for word, _ in lost.most_common()],
        "commonest, then shortest": [(word, "", rate) for word in plain],
        "hindsight": [
            (x, "", rate) for x in sorted(rivals, key=lambda x: -errors(real, x).total())
        ],
    }


def errors(real: dict[str, Counter], word: str) -> Counter:
    return Counter({heard: count for heard, count in real[word].items() if heard != word})


def rows_of(model: str, case: word_errors.Case) -> list[dict]:
    real = word_errors.heard(model, case)
    total = sum(errors(real, word).total() for word in real)
    return [
        {"family": case.family, "case": str(case.number), "method": method, "word": word}
        | {"said": real[word].total(), "error_rate": round(rate, 1), "errors": wrong.total()}
        | {"as_named": sum(n for x, n in wrong.items() if outcome(x, case.entries) == heard)}
        | {"all_errors": total, "all_said": sum(x.total() for x in real.values())}
        for method, words in named(model, case, real).items()
        for word, heard, rate in words[:FIRST]
        for wrong in [errors(real, word)]
    ]


def outcome(heard: str, entries: tuple[str, ...]) -> str:
    """The start of a phrase counts as nothing."""
    return "" if entries and heard not in entries else heard


def show(rows: list[dict]) -> None:
    for family, method in dict.fromkeys((row["family"], row["method"]) for row in rows):
        own = [row for row in rows if (row["family"], row["method"]) == (family, method)]
        x = {key: np.array([row[key] for row in own], float) for key in list(own[0])[4:]}
        misses = x["error_rate"] - 100 * x["errors"] / x["said"]
        print(
            f"{family}, {method}: {x['errors'].sum() / x['said'].sum():.0%} fail",
            f"(of all, {x['all_errors'].sum() / x['all_said'].sum():.0%}),",
            f"{FIRST * x['errors'].sum() / x['all_errors'].sum():.0%} of the errors,",
            f"{x['as_named'].sum() / x['errors'].sum():.0%} as named,",
            f"RMSE {np.mean(misses**2) ** 0.5:.0f}, bias {misses.mean():+.0f}",
        )


def main(model: str = recognisers.DEFAULT, side: str = "test") -> None:
    path = recognisers.results(model) / f"weakest-{side}.csv"
    rows = corpus.saved_rows(path)
    for case in word_errors.cases(model, side):
        if (case.family, str(case.number)) not in {(row["family"], row["case"]) for row in rows}:
            rows += rows_of(model, case)
            write_table(path, list(rows[0]), rows)
    show(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
