"""Results as readable text."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

PAIRS_SHOWN = 40
_CONDITION = ("noise", "snr", "room", "denoiser")


def printable(text: str) -> str:
    """Escape what a terminal would take for a command, and what its encoding lacks."""
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lay out columns, the first `left` of them flush left. One that is all empty is dropped."""
    columns = [
        [cell.ljust(width) if at < left else cell.rjust(width) for cell in column]
        for at, column in enumerate(zip(header, *rows, strict=True))
        if any(column[1:]) and (width := max(map(len, column)))
    ]
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _number(value: float | None, digits: int = 1) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _labels(condition: Any, no_snr: str = "") -> list[str]:
    snr = no_snr if condition.snr is None else f"{condition.snr:g}"
    return [condition.noise or "-", snr, condition.room or "", condition.denoiser]


def _source(result: Any) -> str:
    return f"Recogniser: {result.recogniser}   Calibration: {result.calibration or 'none'}"


def _estimate(result: Any) -> list[str]:
    rows = [
        [
            *_labels(c),
            _number(c.cd_speech, 2),
            _number(c.cd_nonspeech, 2),
            _number(c.accuracy),
            "out of range"
            if c.in_range is False
            else f"{c.low:.0f} to {c.high:.0f}"
            if c.in_range
            else "",
            ", ".join(f"{weak.spoken} > {weak.heard or '(nothing)'}" for weak in c.weakest[:2]),
        ]
        for c in result.conditions
    ]
    header = [*_CONDITION, "CD speech", "CD pauses", "accuracy %", "90% interval", "fails first"]
    lines = [f"{_source(result)}   Method: {result.method}", "", *table(header, rows, left=4)]
    if result.needed:
        needed = [_labels(condition, "not reached") for condition in result.needed]
        lines += ["", f"Lowest SNR for {result.target:g}%:", *table(_CONDITION, needed, left=4)]
    return lines


def _simulate(result: Any) -> list[str]:
    conditions = table(_CONDITION, [_labels(condition) for condition in result.conditions], left=4)
    return [*conditions, "", f"{result.manifest} lists {result.pairs} pairs."]


def _measure(result: Any) -> list[str]:
    rows = [
        [*_labels(c), _number(c.accuracy), _number(c.standard_error), str(c.words)]
        for c in result.conditions
    ]
    header = [*_CONDITION, "accuracy %", "standard error", "words"]
    return [f"Recogniser: {result.recogniser}", "", *table(header, rows, left=4)]


def _calibrate(result: Any) -> list[str]:
    rows = [[f.task, f.speech, f.method, f.form, str(f.rows), _number(f.rmse)] for f in result.fits]
    fits = table(["task", "speech", "method", "form", "rows", "RMSE"], rows, left=4)
    return [_source(result), f"Cross-validated RMSE: {result.rmse:.1f} points", "", *fits]


def _perplexity(r: Any) -> list[str]:
    row = [f"{r.perplexity:.7g}", f"{r.smr_perplexity:.7g}", str(r.tokens), _number(r.oov_rate, 2)]
    return table(["perplexity", "SMR-perplexity", "tokens", "unknown %"], [row], left=0)


def _confusions(result: Any) -> list[str]:
    lines = [
        f"Recogniser: {result.recogniser}",
        f"SAWER: {result.sawer:.2f}%   Acoustic perplexity: {result.acoustic_perplexity:.3f}"
        + "   (approximate: a binary model)" * result.approximate,
    ]
    if groups := result.homophones:
        more = f"; and {len(groups) - 5} more" if len(groups) > 5 else ""
        lines.append(f"Sound the same: {'; '.join(' = '.join(g) for g in groups[:5])}{more}")
    rows = [[p.spoken, p.heard, f"{p.probability:.4f}"] for p in result.pairs[:PAIRS_SHOWN]]
    lines += ["", *table(["spoken", "heard", "probability"], rows, left=2)]
    if len(result.pairs) > PAIRS_SHOWN:
        lines.append(f"... and {len(result.pairs) - PAIRS_SHOWN} more, which --json lists.")
    return lines


def _rank_lms(result: Any) -> list[str]:
    rows = [
        [
            m.path + " (approximate)" * m.approximate,
            *map(_number, (m.perplexity, m.oov_rate)),
            _number(m.acoustic_perplexity, 3),
            *map(_number, (m.sawer, m.word_error_rate)),
            _number(m.gain, 3),
            _number(m.improvement),
        ]
        for m in result.models
    ]
    header = [
        "model",
        "perplexity",
        "unknown %",
        "acoustic perplexity",
        "SAWER %",
        "predicted WER %",
    ]
    return [_source(result), "", *table([*header, "gain", "improvement"], rows)]


def _extract(r: Any) -> list[str]:
    counts = map(str, (r.units, r.states, len(r.unseen), len(r.backed_off)))
    header = ["file", "measure", "compression", "units", "states each", "unseen", "backed off"]
    rows = [[r.path, r.measure, r.compression, *counts]]
    return [f"Recogniser: {r.recogniser}", "", *table(header, rows, left=3)]


VIEWS: dict[str, Callable[[Any], list[str]]] = {
    "estimate": _estimate,
    "simulate": _simulate,
    "measure": _measure,
    "calibrate": _calibrate,
    "perplexity": _perplexity,
    "confusions": _confusions,
    "rank-lms": _rank_lms,
    "extract": _extract,
}
