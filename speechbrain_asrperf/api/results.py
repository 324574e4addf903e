"""What all results have in common."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from speechbrain_asrperf.errors import collecting_notes


@dataclass(frozen=True)
class Result:
    """`warnings` tell of input that was adjusted or left out, and of figures not to be trusted."""

    warnings: list[str] = field(default_factory=list, kw_only=True)


P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def with_warnings(function: Callable[P, R]) -> Callable[P, R]:
    """Put the notes made during a call into its result."""

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> R:
        with collecting_notes() as notes:
            result = function(*arguments, **options)
        result.warnings.extend(notes)
        return result

    return wrapper
