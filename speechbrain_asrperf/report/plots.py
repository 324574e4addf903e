"""A figure for each kind of result. None goes through pyplot, so none needs a display."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from speechbrain_asrperf.report.answers import short_names
from speechbrain_asrperf.report.text import visible

MOST_PANELS, MOST_BARS, MOST_ENTRIES = 12, 40, 20
_WIDTH = 8.0


def _text(text: str, width: int = 40) -> str:
    """Keep users' words from being read as mathematics, or from crowding the plot out."""
    text = visible(text)
    return (text if len(text) <= width else f"…{text[1 - width :]}").replace("$", r"\$")


def _panels(count: int, height: float, across: int = 2) -> tuple[Figure, list[Axes]]:
    count, across = min(count, MOST_PANELS), min(count, across)
    down = -(-count // across)
    figure = Figure((_WIDTH, height * down), layout="constrained")
    panels = [figure.add_subplot(down, across, at + 1) for at in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _bars(axes: Axes, rows: Sequence[tuple[str, float, float, float, bool]], label: str) -> None:
    """Draw each name's value and interval, in grey unless it is marked."""
    rows = rows[:MOST_BARS]
    for at, (_, value, low, high, marked) in enumerate(rows):
        colour = "C0" if marked else "grey"
        axes.plot([low, high], [at, at], color=colour, linewidth=2)
        axes.plot(value, at, "o", color=colour)
    axes.set_yticks(range(len(rows)), [_text(row[0]) for row in rows])
    axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


def _figures(condition: Any, predicted: bool) -> tuple[float, float, float]:
    if predicted:
        return condition.accuracy, condition.low, condition.high
    return (np.nan if condition.cd_speech is None else condition.cd_speech,) * 3


def accuracy_against_snr(result: Any) -> Figure:
    """Draw a panel for each noise and room, and a line for each denoiser."""
    conditions, predicted = result.conditions, result.calibration is not None
    label = (
        "Word accuracy, %, with its 90% interval" if predicted else "Cepstral distance in speech"
    )
    scenes = list(dict.fromkeys((c.noise, c.room) for c in conditions if c.snr is not None))
    if not scenes or any(c.snr is None and c.noise for c in conditions):
        figure, (axes,) = _panels(1, 1.2 + 0.3 * min(len(conditions), MOST_BARS))
        names = [str(c) if str(c) != "clean" else "no denoiser" for c in conditions]
        rows = zip(names, conditions, strict=True)
        _bars(axes, [(x, *_figures(c, predicted), c.in_range is not False) for x, c in rows], label)
        axes.set_xlim(0, 100 if predicted else None)
        return figure

    snrs = sorted({c.snr for c in conditions if c.snr is not None})
    ticks = {snr: f"{snr:g}" for snr in snrs[:: -(-len(snrs) // 9)]}
    clean_at = snrs[-1] + max((snrs[-1] - snrs[0]) / 3, 5)
    if any(c.snr is None for c in conditions):
        ticks[clean_at] = "clean"
    denoisers = list(dict.fromkeys(c.denoiser for c in conditions))
    figure, panels = _panels(len(scenes), 3.8)
    lines = {}
    for axes, (noise, room) in zip(panels, scenes, strict=False):
        for number, denoiser in enumerate(denoisers):
            points = sorted(
                (clean_at if c.snr is None else c.snr, *_figures(c, predicted), c.in_range is False)
                for c in conditions
                if (c.room, c.denoiser) == (room, denoiser) and (c.snr is None or c.noise == noise)
            )
            x, y, low, high, outside = np.array(points).reshape(-1, 5).T
            colour, outside = f"C{number}", outside > 0
            (lines[denoiser],) = axes.plot(x, y, "o-", color=colour)
            axes.fill_between(x, low, high, ~outside, color=colour, alpha=0.13, linewidth=0)
            axes.vlines(x[~outside], low[~outside], high[~outside], colour, alpha=0.35)
            if outside.any():
                (lines["out of range"],) = axes.plot(x[outside], y[outside], "kx", markersize=11)
        if result.target is not None and predicted:
            lines["target"] = axes.axhline(result.target, color="grey", linestyle=":")
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set(xlabel="SNR, dB", ylim=(0, 100 if predicted else None))
        axes.set_title(_text(", ".join(filter(None, (noise, room)))))
        axes.grid(axis="y", alpha=0.3)
    figure.supylabel(label, fontsize="medium")
    names = [_text(name) for name in lines]
    figure.legend(lines.values(), names, loc="outside lower center", ncols=4, frameon=False)
    return figure


def estimate_against_truth(result: Any) -> Figure:
    figure, (axes,) = _panels(1, 5.0)
    axes.plot([0, 100], [0, 100], color="grey", linewidth=1)
    for task in dict.fromkeys(point.task for point in result.points):
        pairs = [(point.accuracy, point.estimate) for point in result.points if point.task == task]
        axes.plot(*zip(*pairs, strict=True), "o", alpha=0.6, label=task)
    axes.set(xlabel="Real accuracy, %", ylabel="Cross-validated estimate, %", aspect=1)
    axes.legend(frameon=False)
    return figure


def confusion_map(result: Any) -> Figure:
    """Map the entries of the likeliest pairs. A pair that is not among them is left blank."""
    place: dict[str, int] = {}
    for pair in result.pairs:
        for entry in (pair.spoken, pair.heard):
            place.setdefault(entry, len(place))
        if len(place) >= MOST_ENTRIES - 1:
            break
    chances = np.full((max(len(place), 1),) * 2, np.nan)
    for pair in result.pairs:
        if pair.spoken in place and pair.heard in place:
            chances[place[pair.spoken], place[pair.heard]] = pair.probability
    figure, (axes,) = _panels(1, 3.5 + 0.17 * len(place))
    top = result.pairs[0].probability if result.pairs else 1
    mesh = axes.pcolormesh(
        chances, cmap="YlOrRd", vmin=0, vmax=top, edgecolor="#eee", linewidth=0.5
    )
    names, centres = [_text(entry, 28) for entry in place], np.arange(len(place)) + 0.5
    axes.set_xticks(centres, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(centres, names)
    axes.set(xlabel="Heard", ylabel="Spoken", aspect=1, ylim=(len(chances), 0))
    figure.colorbar(mesh, label="Probability", shrink=0.7)
    return figure


def models_with_intervals(result: Any) -> Figure:
    """Draw a panel for each condition and weight. The best, and those tied with it, are blue."""
    groups, names = result.groups(), short_names(result)
    figure, panels = _panels(len(groups), 1.3 + 0.3 * min(len(names), MOST_BARS), across=1)
    for axes, (title, models) in zip(panels, groups.items(), strict=False):
        predicted = models[0].word_error_rate is not None
        rows = [(names[m.path], m.score, m.low, m.high, m.tied) for m in models]
        label = "Predicted word error rate, %" if predicted else "Score, lower is better"
        _bars(axes, rows, f"{label}, with a 90% interval over the text")
        axes.set_title(_text(title, 70))
    return figure
