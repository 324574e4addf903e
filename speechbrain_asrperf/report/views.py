"""Each kind of result as paragraphs and tables, for the terminal and for pages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from speechbrain_asrperf.report.text import Block, Table

ROWS_SHOWN = 40
_NAMED = 5
_CONDITION = ("noise", "snr", "room", "denoiser")


def view(result: Any) -> list[Block]:
    """Return the blocks that show a result of any command."""
    return _VIEWS[type(result).__name__](result)


def warnings_of(result: Any) -> list[str]:
    """Return a result's warnings, and those of the language models in it."""
    paths: dict[str, dict[str, None]] = {}
    for model in getattr(result, "models", []):
        for text in model.warnings:
            paths.setdefault(text, {})[model.path] = None
    return result.warnings + [f"{', '.join(named)}: {text}" for text, named in paths.items()]


def _number(value: float | None, digits: int = 1) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _labels(condition: Any, no_snr: str = "") -> list[str]:
    snr = no_snr if condition.snr is None else f"{condition.snr:g}"
    return [condition.noise or "-", snr, condition.room or "", condition.denoiser]


def _source(result: Any) -> str:
    return f"Recogniser: {result.recogniser}   Calibration: {result.calibration or 'none'}"


def _some(label: str, items: Sequence[str]) -> list[str]:
    more = [f"and {len(items) - _NAMED} more"] * (len(items) > _NAMED)
    return [f"{label}: {'; '.join([*items[:_NAMED], *more])}"] * bool(items)


def _first_rows(
    header: Sequence[str], items: Sequence[Any], cells: Callable[[Any], list[str]], left: int
) -> list[Block]:
    more = f"... and {len(items) - ROWS_SHOWN} more, which --json lists."
    rows = [cells(item) for item in items[:ROWS_SHOWN]]
    return [Table(header, rows, left), more * (len(items) > ROWS_SHOWN)]


def _marked(entry: str, guessed: Iterable[str]) -> str:
    return entry + " (guessed)" * any(word in guessed for word in entry.split(" "))


def _estimate(result: Any) -> list[Block]:
    def interval(c: Any) -> str:
        if c.in_range is None:
            return ""
        return f"{c.low:.0f} to {c.high:.0f}" if c.in_range else "out of range"

    rows = [
        [
            *_labels(c),
            _number(c.cd_speech, 2),
            _number(c.cd_nonspeech, 2),
            _number(c.accuracy),
            interval(c),
            ", ".join(f"{weak.spoken} > {weak.heard or '(nothing)'}" for weak in c.weakest[:2]),
        ]
        for c in result.conditions
    ]
    header = [*_CONDITION, "CD speech", "CD pauses", "accuracy %", "90% interval", "fails first"]
    blocks: list[Block] = [f"{_source(result)}   Method: {result.method}", Table(header, rows, 4)]
    if result.needed:
        needed = [[*_labels(one, "not reached"), _snrs(one.low, one.high)] for one in result.needed]
        table = Table([*_CONDITION, "90% interval"], needed, 4)
        blocks += [f"Lowest SNR for {result.target:g}%:", table]
    return blocks


def _snrs(low: float | None, high: float | None) -> str:
    if low is None:
        return ""
    return f"{low:g} to " + ("never" if high is None else f"{high:g}")


def _simulate(result: Any) -> list[Block]:
    conditions = Table(_CONDITION, [_labels(condition) for condition in result.conditions], 4)
    return [conditions, f"{result.manifest} lists {result.pairs} pairs."]


def _measure(result: Any) -> list[Block]:
    rows = [
        [*_labels(c), _number(c.accuracy), _number(c.standard_error), str(c.words)]
        for c in result.conditions
    ]
    header = [*_CONDITION, "accuracy %", "standard error", "words"]
    return [f"Recogniser: {result.recogniser}", Table(header, rows, 4)]


def _calibrate(result: Any) -> list[Block]:
    rows = [[f.task, f.speech, f.method, f.form, str(f.rows), _number(f.rmse)] for f in result.fits]
    fits = Table(["task", "speech", "method", "form", "rows", "RMSE"], rows, 4)
    return [f"{_source(result)}\nCross-validated RMSE: {result.rmse:.1f} points", fits]


def _perplexity(r: Any) -> list[Block]:
    row = [f"{r.perplexity:.7g}", f"{r.smr_perplexity:.7g}", str(r.tokens), _number(r.oov_rate, 2)]
    return [Table(["perplexity", "SMR-perplexity", "tokens", "unknown %"], [row], 0)]


def _confusions(result: Any) -> list[Block]:
    several, guessed = len(result.conditions) > 1, result.guessed
    lines = [
        f"Recogniser: {result.recogniser}",
        f"SAWER: {result.sawer:.2f}%   Acoustic perplexity: {result.acoustic_perplexity:.3f}"
        + "   (in the worst condition)" * several
        + "   (approximate: a binary model)" * result.approximate,
        *_some("Sound the same", [" = ".join(group) for group in result.homophones]),
        *_some("Inside another", [f"{x.inner} < {x.outer}" for x in result.contained]),
    ]
    rows = [
        [*_labels(c), _number(c.sawer, 2), _number(c.acoustic_perplexity, 3)]
        for c in result.conditions * several
    ]

    def cells(pair: Any) -> list[str]:
        phones = ", ".join(f"{a or '-'} > {b or '-'}" for a, b in pair.phones) or "the same"
        names = _marked(pair.spoken, guessed), _marked(pair.heard, guessed)
        return [*names, phones, pair.condition * several, f"{pair.probability:.4f}"]

    verdict = "Passed: nothing is" if result.passed else "Failed: something is"
    return [
        "\n".join(lines),
        Table([*_CONDITION, "SAWER %", "acoustic perplexity"], rows, 4),
        *_first_rows(
            ["spoken", "heard", "phones", "worst in", "probability"], result.pairs, cells, 4
        ),
        *_false_accepts(result.false_accepts, guessed),
        "" if result.passed is None else f"{verdict} more probable than {result.fail_above:g}.",
    ]


def _false_accepts(entries: Sequence[Any], guessed: Iterable[str]) -> list[Block]:
    def cells(entry: Any) -> list[str]:
        triggers = (f"{x.spoken} ({x.probability:.2g})" for x in entry.triggers[:3])
        return [_marked(entry.entry, guessed), ", ".join(triggers), f"{entry.rate:.3g}"]

    return _first_rows(["entry", "set off by", "in 10,000 words"], entries, cells, 2)


def _wake_words(result: Any) -> list[Block]:
    return [f"Recogniser: {result.recogniser}", *_false_accepts(result.candidates, result.guessed)]


def _choose_wording(result: Any) -> list[Block]:
    rows = [
        [_marked(x.wording, result.guessed), " | ".join(x.others), _number(x.sawer, 3)]
        for x in result.commands
    ]
    return [
        f"Recogniser: {result.recogniser}\n"
        f"SAWER: {result.sawer:.3f}%, against {result.first_sawer:.3f}% with the first wordings",
        Table(["say", "in place of", "SAWER %"], rows, 2),
    ]


def _rank_lms(result: Any) -> list[Block]:
    header = ["model", "perplexity", "unknown %", "acoustic perplexity", "SAWER %"]
    header += ["predicted WER %", "score", "behind the best", "gain", "improvement"]
    blocks: list[Block] = [_source(result)]
    for label, models in result.groups().items():
        rows = [
            [
                m.path + " (approximate)" * m.approximate,
                *map(_number, (m.perplexity, m.oov_rate)),
                _number(m.acoustic_perplexity, 3),
                *map(_number, (m.sawer, m.word_error_rate)),
                _number(m.score) * (m.word_error_rate is None),
                (f"{m.behind_low:.1f} to {m.behind_high:.1f}" + ", a tie" * m.tied) * bool(at),
                _number(m.gain, 3),
                _number(m.improvement),
            ]
            for at, m in enumerate(models)
        ]
        blocks += [label and f"{label}:", Table(header, rows)]
    costly = {
        m.path: ", ".join(x.word + " (unknown)" * x.unknown for x in m.costly_words[:_NAMED])
        for m in reversed(result.models)
    }
    return [*blocks, Table(["model", "costliest words"], list(costly.items())[::-1], 2)]


def _before_and_after(result: Any) -> Table:
    rows = [
        [
            name,
            *map(_number, (x.perplexity, x.oov_rate, x.sawer)),
            _number(x.acoustic_perplexity, 3),
        ]
        for name, x in (("before", result.before), ("after", result.after))
    ]
    return Table(
        ["on this text", "perplexity", "unknown %", "SAWER %", "acoustic perplexity"], rows
    )


def _tune_lm(result: Any) -> list[Block]:
    weights = [[path, f"{weight:.3f}"] for path, weight in result.weights.items()]
    return [
        f"Recogniser: {result.recogniser}   Objective: {result.objective}",
        Table(["model", "weight"], weights),
        _before_and_after(result),
        f"Wrote {result.path}.",
    ]


def _grow_vocab(result: Any) -> list[Block]:
    def cells(x: Any) -> list[str]:
        return [_marked(x.word, result.guessed), str(x.count), _number(x.improvement, 3)]

    return [
        f"Recogniser: {result.recogniser}   Words added: {len(result.added)}",
        *_first_rows(["word", "count", "fall in SAWER"], result.added, cells, 1),
        _before_and_after(result),
        f"Wrote {result.path}." * bool(result.path),
    ]


def _extract(r: Any) -> list[Block]:
    counts = map(str, (r.units, r.states, len(r.unseen), len(r.backed_off)))
    header = ["file", "measure", "compression", "units", "states each", "unseen", "backed off"]
    rows = [[r.path, r.measure, r.compression, *counts]]
    return [f"Recogniser: {r.recogniser}", Table(header, rows, 3)]


_VIEWS: dict[str, Callable[[Any], list[Block]]] = {
    "Estimate": _estimate,
    "Simulation": _simulate,
    "Measurement": _measure,
    "CalibrationResult": _calibrate,
    "Perplexity": _perplexity,
    "Confusions": _confusions,
    "Wording": _choose_wording,
    "WakeWords": _wake_words,
    "Ranking": _rank_lms,
    "Tuning": _tune_lm,
    "Growth": _grow_vocab,
    "Extraction": _extract,
}
