"""One self-contained page for a result: the answer, a plot, and the tables."""

import html
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, write_text
from speechbrain_asrperf.report import answers, plots
from speechbrain_asrperf.report.text import Block, visible
from speechbrain_asrperf.report.views import view, warnings_of


class _Kind(NamedTuple):
    title: str
    answer: Callable[[Any], str]
    plot: Callable[[Any], Figure]


_KINDS = {
    "Estimate": _Kind("Estimated accuracy", answers.of_estimate, plots.accuracy_against_snr),
    "CalibrationResult": _Kind("Calibration", answers.of_calibration, plots.estimate_against_truth),
    "Confusions": _Kind("Confusions", answers.of_confusions, plots.confusion_map),
    "Ranking": _Kind("Language models", answers.of_ranking, plots.models_with_intervals),
}
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #1b1b1b; background: white; overflow-wrap: break-word }
h1 { font-size: 1.45rem; line-height: 1.3 }
p { white-space: pre-wrap }
svg { max-width: 100%; height: auto }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: right }
.left { text-align: left }
.warning { border-left: 4px solid #d98200; background: #fff6e5; padding: .4rem .8rem }
</style>
"""


def _kind(result: Any) -> _Kind:
    if type(result).__name__ not in _KINDS:
        raise InputError("only estimate, calibrate, confusions and rank_lms have plots and reports")
    return _KINDS[type(result).__name__]


def plot(result: Any) -> Figure:
    """Return the figure for a result of `estimate`, `calibrate`, `confusions` or `rank_lms`."""
    return _kind(result).plot(result)


def write_report(result: Any, path: PathLike) -> None:
    """Write the page that ``--report`` writes. It has no script, and loads nothing."""
    kind = _kind(result)
    parts = [
        f"<title>{kind.title}</title>",
        f"<h1>{_escaped(kind.answer(result))}</h1>",
        *(f'<p class="warning">{_escaped(text)}</p>' for text in warnings_of(result)),
        _svg(result),
        *(_block(block) for block in view(result) if str(block)),
    ]
    write_text(path, _HEAD + "\n".join(parts) + "\n</html>\n")


def _escaped(text: str) -> str:
    return html.escape(visible(text))


def _block(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_escaped(block)}</p>"
    columns = [
        [
            f'<{tag} class="{"left" if left else "right"}">{_escaped(cell)}</{tag}>'
            for at, cell in enumerate(cells)
            for tag in ["td" if at else "th"]
        ]
        for left, cells in block.columns()
    ]
    rows = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    return f"<div><table>\n{rows}\n</table></div>"


def _svg(result: Any) -> str:
    """Draw with Matplotlib's own defaults. Text stays text, for the browser's fonts to show."""
    out = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "asrperf"})
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        plot(result).savefig(out, format="svg", metadata=blank)
    return out.getvalue()[out.getvalue().index("<svg") :]
