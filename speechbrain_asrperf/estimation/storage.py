"""The calibration file: versioned JSON with one recogniser's estimators."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, check_format, read_json, write_json

FORMAT_VERSION = 5
"""Version 2 added ``ceilings``, 3 the notes ``tilt`` and ``concentration``, 4 ``strain``, and 5
``misfit``."""


def write(path: PathLike, recogniser: str, settings: dict, estimators: list[dict]) -> None:
    """Write a calibration. `settings` are those of the cepstral features."""
    header = {"format": "asrperf-calibration", "version": FORMAT_VERSION}
    write_json(
        path, header | {"recogniser": recogniser, "features": settings, "estimators": estimators}
    )


def read(path: PathLike) -> tuple[str, dict[str, Any], list[dict[str, Any]]]:
    """Return the recogniser, the settings and the estimators. Call it within `blaming`."""
    document = read_json(path, parse_constant=str)  # NaN must not pass for a number.
    check_format(path, document, "calibration", FORMAT_VERSION)
    if not document["estimators"]:
        raise ValueError("it has no estimators")
    return str(document["recogniser"]), dict(document["features"]), document["estimators"]


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Take a fault in the block, which tries out what was read, as damage to the file."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        if isinstance(error, InputError) and str(path) in str(error):
            raise
        raise InputError(f"the calibration {path} is damaged: {error!r}") from error
