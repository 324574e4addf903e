"""Reading and writing ARPA language models."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, NoReturn

import numpy as np

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, opened, writing_text
from speechbrain_asrperf.language.ngram import BackoffModel, Grams
from speechbrain_asrperf.language.text import END, START, fold
from speechbrain_asrperf.tables import parse_number

MAX_GRAMS = 100_000_000
LN_10 = math.log(10)
_NEVER = -99.0  # ARPA's log10 of zero.
LOG_ZERO = _NEVER * LN_10
_ROUNDING = 1e-4  # Some toolkits write a probability of 1 as a tiny positive logarithm.
_LINES_AT_ONCE = 100_000
_COUNT = re.compile(rb"ngram\s+(\d+)\s*=\s*(\d+)")


def read_arpa(path: PathLike, keep_case: bool = False) -> BackoffModel:
    """Read an ARPA file, gzipped or not, with its words folded."""
    with opened(path) as stream:
        encoded, grams = _Parser(path, stream).parse()
        spellings = [word.decode() for word in encoded]
    words = fold_vocabulary(path, spellings, keep_case)
    if START not in words or END not in words:
        raise InputError(f"{path} lacks the sentence markers {START} and {END}")
    return BackoffModel(words, grams, spellings)


def fold_vocabulary(path: PathLike, spellings: Iterable[str], keep_case: bool) -> list[str]:
    """Fold a model's words, and refuse two that would become one."""
    folded: dict[str, str] = {}
    for spelling in spellings:
        word = fold(spelling, keep_case)
        if word in folded:
            by_case = fold(spelling, True) != fold(folded[word], True)
            raise InputError(
                f"{path} has both {folded[word]!r} and {spelling!r}, which match the same word. "
                + ("Pass --keep-case." if by_case else "Rebuild it from text with one spelling.")
            )
        folded[word] = spelling
    return list(folded)


def write_arpa(path: PathLike, model: BackoffModel, words: Sequence[str] | None = None) -> None:
    """Write `model` so that KenLM and pocketsphinx load it, with its words spelled as `words`."""
    spelled = np.array(words or model.words, object)
    with writing_text(path) as stream:
        stream.write("\\data\\\n")
        for order, level in enumerate(model.levels, 1):
            stream.write(f"ngram {order}={len(level.key)}\n")
        if model.order == 1:  # KenLM needs a second order, even an empty one.
            stream.write("ngram 2=0\n")
        for order, level in enumerate(model.levels, 1):
            stream.write(f"\n\\{order}-grams:\n")
            line = "{:.7f}\t{}\n" if order == model.order else "{:.7f}\t{}\t{:.7f}\n"
            grams = map(" ".join, spelled[model.grams(order)].tolist())
            log_prob, backoff = (level.log_prob / LN_10).tolist(), (level.backoff / LN_10).tolist()
            stream.writelines(map(line.format, log_prob, grams, backoff, strict=True))
        stream.write("\n\\2-grams:\n\n\\end\\\n" if model.order == 1 else "\n\\end\\\n")


class _Parser:
    """Works on bytes, so that only ASCII spaces separate fields, and on many lines at once."""

    def __init__(self, path: PathLike, stream: IO[bytes]) -> None:
        self.path = path
        self.stream = stream
        self.line = 0  # The number of the last line consumed.
        self.ahead: list[bytes] = []
        self.numbers: dict[bytes, int] = {}

    def parse(self) -> tuple[list[bytes], list[Grams]]:
        counts, heading = self._header()
        grams = []
        for order, count in enumerate(counts, 1):
            if heading == b"\\end\\" and count == 0:
                break
            if heading != b"\\%d-grams:" % order:
                self._fail(f"expected the heading \\{order}-grams:")
            parts = [self._grams(order, first, lines) for first, lines in self._section()]
            words, log_prob, backoff = map(np.concatenate, zip(*parts, strict=True))
            if len(words) != count:
                raise InputError(
                    f"{self.path}: the header promises {count} {order}-grams, "
                    f"but the file has {len(words)}"
                )
            if count or order == 1:
                grams.append(Grams(words, log_prob, backoff))
            heading = self.ahead.pop(0).strip()
            self.line += 1
        if heading != b"\\end\\":
            self._fail("expected \\end\\ after the orders that the header lists")
        grams[-1].backoff[:] = 0  # Left over where higher orders were cut off.
        return list(self.numbers), grams

    def _header(self) -> tuple[list[int], bytes]:
        counts: list[int] | None = None
        for self.line, raw in enumerate(self.stream, 1):  # noqa: B020
            text = raw.removeprefix(codecs.BOM_UTF8).strip()
            if text == b"\\data\\":
                counts = []
            elif counts is None or not text:
                continue
            elif (match := _COUNT.fullmatch(text)) and int(match[1]) == len(counts) + 1:
                counts.append(int(match[2]))
            elif not counts:
                self._fail("expected a count such as 'ngram 1=1000'")
            elif sum(counts) > MAX_GRAMS:
                self._fail(f"over {MAX_GRAMS:,} n-grams. Convert it with KenLM's build_binary.")
            else:
                return counts, text
        if counts is None:
            raise InputError(f"{self.path} is not an ARPA language model: it has no \\data\\ line")
        self._fail("the file ends early, in its header")

    def _section(self) -> Iterator[tuple[int, list[list[bytes]]]]:
        """Yield the first line number and the split lines of each chunk up to the next heading."""
        while True:
            lines = self.ahead + list(islice(self.stream, _LINES_AT_ONCE))
            end = next((i for i, line in enumerate(lines) if line.lstrip()[:1] == b"\\"), None)
            if end is None and len(lines) < _LINES_AT_ONCE:
                self.line += len(lines)
                self._fail("the file ends early, without \\end\\. Was it copied whole?")
            lines, self.ahead = (lines, []) if end is None else (lines[:end], lines[end:])
            yield self.line + 1, [line.split() for line in lines]
            self.line += len(lines)
            if self.ahead:
                return

    def _grams(self, order: int, first: int, lines: list[list[bytes]]) -> tuple[np.ndarray, ...]:
        widths = np.fromiter(map(len, lines), int, len(lines))
        where = first + np.flatnonzero(widths)
        rows, widths = [row for row in lines if row], widths[widths > 0]
        if (wrong := (widths <= order) | (widths > order + 2)).any():
            self._fail(
                f"expected a log-probability, {order} word(s) and an optional back-off weight",
                where[wrong][0],
            )
        log_prob = self._numbers([row[0] for row in rows], where)
        backoff = self._numbers([row[-1] if len(row) > order + 1 else b"0" for row in rows], where)
        if (positive := log_prob > _ROUNDING).any():
            self._fail(f"positive log-probability {log_prob[positive][0]:g}", where[positive][0])
        if order == 1:
            for line, row in zip(where, rows, strict=True):
                if row[1] in self.numbers:
                    self._fail(f"the word {row[1].decode()!r} is listed twice", line)
                self.numbers[row[1]] = len(self.numbers)
        words = np.empty((len(rows), order), np.int32)
        for column in range(order):
            words[:, column] = [self.numbers.get(row[column + 1], -1) for row in rows]
        if (words < 0).any():
            at, column = np.argwhere(words < 0)[0]
            self._fail(f"the word {rows[at][column + 1].decode()!r} has no unigram", where[at])
        return words, log_prob.clip(max=0) * LN_10, backoff * LN_10

    def _numbers(self, texts: list[bytes], where: np.ndarray) -> np.ndarray:
        try:
            values = np.fromiter(map(float, texts), float, len(texts))
        except ValueError:
            values = np.full(len(texts), np.nan)
        for at in np.flatnonzero(~(values < -_NEVER)):
            value = parse_number(texts[at].decode(), f"{self.path}:{where[at]}")
            if value >= -_NEVER:
                self._fail(f"{value:g} is too large for a logarithm", where[at])
        return values.clip(min=_NEVER)

    def _fail(self, cause: str, line: int | np.integer | None = None) -> NoReturn:
        raise InputError(f"{self.path}:{line or self.line}: {cause}")
