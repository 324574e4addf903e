"""The sentence that a report opens with."""

from pathlib import Path
from typing import Any


def of_estimate(result: Any) -> str:
    trusted = sorted((c for c in result.conditions if c.in_range), key=lambda c: c.accuracy)
    if not trusted:
        cause = "no calibration" if result.calibration is None else "not been calibrated"
        return f"No accuracy can be given, because {result.recogniser} has {cause} for such input."
    worst, best = trusted[0], trusted[-1]
    if len(trusted) == 1:
        interval = f"{best.low:.0f} to {best.high:.0f}"
        return f"Expect {best.accuracy:.0f}% word accuracy ({interval}) for {_speech(best)}."
    return (
        f"Expect word accuracy from {best.accuracy:.0f}% for {_speech(best)} "
        f"down to {worst.accuracy:.0f}% for {_speech(worst)}."
    )


def _speech(condition: Any) -> str:
    if str(condition) != "clean":
        return str(condition)
    return (
        "clean speech"
        if condition.cd_speech is not None and condition.cd_speech < 1e-4
        else "this audio"
    )


def of_calibration(result: Any) -> str:
    return (
        f"Estimates for {result.recogniser} miss by {result.rmse:.1f} points (RMSE) "
        "on rows that the fit did not see."
    )


def of_confusions(result: Any) -> str:
    if not result.pairs:
        return f"The synthetic word error rate is {result.sawer:.1f}%, with no confusion to list."
    pair = result.pairs[0]
    return (
        f"The likeliest confusion is “{pair.spoken}” heard as “{pair.heard}”, with probability "
        f"{pair.probability:.2g}, and the synthetic word error rate is {result.sawer:.1f}%."
    )


def of_ranking(result: Any) -> str:
    groups, names = result.groups(), short_names(result)
    label, (best, *others) = next(iter(groups.items()))
    figure = f"a score of {best.score:.1f} (lower is better) and a SAWER of {best.sawer:.1f}%"
    if best.word_error_rate is not None:
        figure = f"a predicted word error rate of {best.word_error_rate:.1f}%"
    tied = " and ".join(names[model.path] for model in others if model.tied)
    return (
        f"{names[best.path]} should decode best{label and f' ({label})'}, with {figure}"
        + f", but this text cannot tell it from {tied}" * bool(tied)
        + "."
    )


def short_names(result: Any) -> dict[str, str]:
    """Name a ranking's models by their files alone, if those all differ."""
    names = {model.path: Path(model.path).name for model in result.models}
    return names if len(set(names.values())) == len(names) else {path: path for path in names}
