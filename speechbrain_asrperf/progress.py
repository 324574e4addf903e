"""Progress bars on standard error. They are off unless the command turns them on."""

from collections.abc import Iterable
from contextvars import ContextVar

lazy from tqdm import tqdm

show_progress: ContextVar[bool] = ContextVar("show_progress", default=False)


def progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, with a bar once they have taken more than a second."""
    if not show_progress.get():
        return items
    return tqdm(items, desc=label, total=total, delay=1, mininterval=0.5, leave=False)
