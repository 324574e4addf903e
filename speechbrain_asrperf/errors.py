"""How the package tells users about their input: errors that stop, and notes that do not."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where one exists, the remedy."""


def note(message: str) -> None:
    """Add `message` to the result being built, or raise it as a warning if there is none."""
    notes = _notes.get()
    if notes is None:
        warnings.warn(message, stacklevel=2)
    elif message not in notes:
        notes.append(message)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gather the notes made inside the block in the list that is yielded."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def listing(items: Collection[object], most: int = 8) -> str:
    """Quote the first few of `items` for a message.

    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(repr(item) for item in islice(items, most))
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown
