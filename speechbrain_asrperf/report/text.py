"""The blocks that a result is shown in, and their form as plain text."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Cells under a header. The first `left` columns are flush left."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1

    def columns(self) -> list[tuple[bool, Sequence[str]]]:
        """Return whether each column is flush left, and its cells. An empty one is dropped."""
        columns = enumerate(zip(self.header, *self.rows, strict=True))
        return [(at < self.left, column) for at, column in columns if any(column[1:])]

    def __str__(self) -> str:
        padded = [
            [cell.ljust(width) if left else cell.rjust(width) for cell in column]
            for left, column in self.columns()
            for width in [max(map(len, column))]
        ]
        return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))


Block = str | Table


def as_text(blocks: Iterable[Block]) -> str:
    """Join the blocks that have anything to show."""
    return "\n\n".join(text for block in blocks if (text := str(block)))


def visible(text: str) -> str:
    """Escape control characters, which a terminal would take for commands."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def printable(text: str) -> str:
    """Also escape what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)
