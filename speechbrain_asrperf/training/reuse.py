"""Recipes build their metrics anew for every epoch. What these read from files is kept."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_KEPT = 4


def reused[T](read: Callable[[Mapping[str, Any]], T]) -> Callable[[Mapping[str, Any]], T]:
    """Remember the results for the last few options, until a file that they name changes."""
    results: dict[str, T] = {}

    @functools.wraps(read)
    def remembering(options: Mapping[str, Any]) -> T:
        paths = [Path(x).resolve() for x in options.values() if isinstance(x, str | os.PathLike)]
        files = [(path, path.stat().st_mtime_ns) for path in paths if path.exists()]
        if (key := repr((options, files))) not in results:
            results[key] = read(options)
            if len(results) > _KEPT:
                del results[next(iter(results))]
        return results[key]

    return remembering
