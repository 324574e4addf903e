"""What all results have in common."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from speechbrain_asrperf.errors import collecting_notes
from speechbrain_asrperf.files import check_output
from speechbrain_asrperf.ranks import writes_files
lazy from speechbrain_asrperf.report.page import write_report  # Matplotlib is slow to load.


@dataclass(frozen=True)
class Result:
    """`warnings` tell of input that was adjusted or left out, and of figures not to be trusted."""

    warnings: list[str] = field(default_factory=list, kw_only=True)


def with_warnings[**P, R: Result](function: Callable[P, R]) -> Callable[P, R]:
    """Put the notes made during a call into its result."""

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> R:
        with collecting_notes() as notes:
            result = function(*arguments, **options)
        result.warnings.extend(notes)
        return result

    return wrapper


def with_report[**P, R: Result](function: Callable[P, R]) -> Callable[P, R]:
    """Write a result's page to the file that the keyword ``report`` names, if any."""

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> R:
        path: Any = options.pop("report", None)
        check_output(path, [*arguments, *options.values()])
        result = function(*arguments, **options)
        if path is not None and writes_files():
            write_report(result, path)
        return result

    return wrapper
