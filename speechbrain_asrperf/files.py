"""Reading users' files, writing ours whole or not at all, and the cache."""

import gzip
import hashlib
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import platformdirs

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
    """Refuse a stored file of another kind, or of a format version that is not known."""
    if not isinstance(header, Mapping) or header.get("format") != f"asrperf-{kind}":
        raise InputError(f"{path} is not an asrperf {kind} file")
    if header.get("version") != version:
        raise InputError(
            f"{path} has {kind} format version {header.get('version')!r}, but this release reads "
            f"version {version}. Upgrade speechbrain_asrperf."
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


def refuse_same_file(out: PathLike, inputs: Iterable[object]) -> None:
    """Raise an error if writing `out` would destroy one of the files among `inputs`."""
    paths = (Path(path) for path in inputs if isinstance(path, str | os.PathLike))
    if Path(out).is_file() and any(path.exists() and path.samefile(out) for path in paths):
        raise InputError(f"{out} is also an input. Choose another --out.")


def write_json(path: PathLike, document: object) -> None:
    """Write `document` as JSON."""
    with replacing(path) as temporary:
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        temporary.write_text(text + "\n", encoding="utf-8")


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


def cache_path(name: str) -> Path:
    """Return where to keep a result between runs. `name` must hold a fingerprint of its inputs."""
    return Path(os.environ.get("ASRPERF_CACHE") or platformdirs.user_cache_dir("asrperf")) / name
