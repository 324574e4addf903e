"""Delimited tables with a header row: manifests, measured rows and hypotheses."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence

from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.files import PathLike, read_text, writing_text

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text.
_FORMULA_STARTS = ("=", "+", "-", "@")


def read_table(path: PathLike) -> list[tuple[int, dict[str, str]]]:
    """Return the line number and the cells, by lower-case column name, of each row.

    The delimiter is the tab, semicolon or comma that the header uses most.
    """
    text = read_text(path)
    delimiter = max(",\t;", key=text.lstrip().partition("\n")[0].count)
    # In tab-separated transcripts a quotation mark is punctuation, unless the header is quoted too.
    literal = delimiter == "\t" and not text.lstrip().startswith('"')
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        lines = [(reader.line_num, [_unguard(cell.strip()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: broken quoting: {error}") from error
    lines = [(number, cells) for number, cells in lines if any(cells)]
    if len(lines) < 2:
        raise InputError(f"{path} is empty: it needs a header and at least one row")
    header = [name.lower() for name in lines[0][1]]
    while not header[-1]:
        header.pop()
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path}: the header repeats the column {listing(sorted(repeated))}")
    for number, cells in lines[1:]:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}:{number}: this row has more cells than the header {listing(header)}. "
                f"Start the file with its header, and quote cells that hold {delimiter!r}."
            )
    blank = dict.fromkeys(header, "")
    return [(number, blank | dict(zip(header, cells, strict=False))) for number, cells in lines[1:]]


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Mapping]) -> None:
    """Write a CSV file in which text stays text in a spreadsheet. None is an empty cell."""
    with writing_text(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)


def parse_number(text: str, where: str) -> float:
    """Return the finite number in `text`, or raise an error that starts with `where`."""
    try:
        number = float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where}: {text!r} is not a number. Write it like 12 or 0.5.")
    return number


def _guard(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _like_formula(value) else value


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _like_formula(cell) else cell


def _like_formula(text: str) -> bool:
    return text.lstrip("'").startswith(_FORMULA_STARTS)
