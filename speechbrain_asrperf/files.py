"""Reading users' files, writing ours whole or not at all, and hashing them."""

import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from speechbrain_asrperf.errors import InputError

PathLike = str | os.PathLike[str]
DATA = Path(__file__).parent / "data"


@contextmanager
def opened(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file for reading, through gzip if its name ends in ``.gz``."""
    path = Path(path)
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error


def read_text(path: PathLike) -> str:
    """Return the contents of a UTF-8 file."""
    with opened(path) as stream:
        text = stream.read().decode("utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return text


def read_json(path: PathLike, **options: Any) -> Any:
    """Return the document in a JSON file. `options` go to `json.loads`."""
    try:
        return json.loads(read_text(path), **options)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def check_format(path: PathLike, header: object, kind: str, version: int) -> None:
    """Refuse a stored file of another kind, or of a format later than `version`."""
    if not isinstance(header, Mapping) or header.get("format") != f"asrperf-{kind}":
        raise InputError(f"{path} is not an asrperf {kind} file")
    if header.get("version") not in range(1, version + 1):
        raise InputError(
            f"{path} has {kind} format version {header.get('version')!r}, but this release reads "
            f"none past {version}. Upgrade speechbrain_asrperf."
        )


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    path = Path(path)
    temporary = path.parent / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def writing_text(path: PathLike) -> Iterator[IO[str]]:
    """Yield a UTF-8 stream for `replacing` a file, through gzip if its name ends in ``.gz``."""
    opener: Any = gzip.open if Path(path).suffix == ".gz" else open
    with replacing(path) as temporary, opener(temporary, "wt", encoding="utf-8", newline="") as out:
        yield out


def write_text(path: PathLike, text: str) -> None:
    """Replace a file with `text`."""
    with writing_text(path) as stream:
        stream.write(text)


def check_output(out: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse, before any work, an `out` that cannot be written or is one of `inputs`' files."""
    if out is None:
        return
    target = os.path.realpath(out)
    folder = next(filter(os.path.exists, Path(target).parents), Path(target))
    if os.path.isdir(target) or not (folder.is_dir() and os.access(folder, os.W_OK)):  # noqa: PTH112
        raise InputError(f"cannot write {out}: it is a folder, or is not in one that is writable")
    if _names(target, list(inputs)):
        raise InputError(f"{out} is also an input or another output. Choose another name.")


def _names(target: str, given: Any) -> bool:
    if isinstance(given, Mapping | list | tuple):
        return any(
            _names(target, x) for x in (given.values() if isinstance(given, Mapping) else given)
        )
    with suppress(TypeError, ValueError, OSError):  # Not every input is a file.
        same_name = Path(given).name == Path(target).name and os.path.realpath(given) == target
        return same_name or Path(given).samefile(target)
    return False


def paths_of(given: PathLike | Iterable[PathLike], what: str) -> list[str]:
    """Return one file or several, each once, when all are known to be readable."""
    paths = list(
        dict.fromkeys(map(str, [given] if isinstance(given, str | os.PathLike) else given))
    )
    if not paths:
        raise InputError(f"the list of {what} is empty")
    for path in paths:  # A typing slip should not wait for the files before it.
        with opened(path):
            pass
    return paths


def write_json(path: PathLike, document: object) -> None:
    """Write `document` as JSON."""
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def fingerprint(*parts: object) -> str:
    """Hash the contents of files (given as `Path`), arrays and bytes, and the repr of the rest."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with opened(part) as stream:
                part = hashlib.file_digest(cast(Any, stream), "sha256").digest()
        elif hasattr(part, "tobytes"):
            part = part.tobytes()
        total.update(hashlib.sha256(part if type(part) is bytes else repr(part).encode()).digest())
    return total.hexdigest()[:16]
