"""Files that libsndfile cannot read, such as a phone's M4A recordings, through ``ffmpeg``."""

import shlex
import shutil
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

from speechbrain_asrperf.errors import InputError

_NAME = "samples.caf"
_CONTAINERS = "mov,aac,amr,asf,matroska"  # No playlists, which name other files and hosts.


def converted(path: Path, most_seconds: int) -> Path:
    """Return a temporary file with the samples of `path`, or its first `most_seconds`."""
    status = path.stat()
    folder = _converted(path.absolute(), most_seconds, status.st_mtime_ns, status.st_size)
    return Path(folder.name) / _NAME


def unreadable(path: Path) -> InputError:
    """Return the error that tells how to convert a file by hand."""
    old, new = (shlex.quote(str(name.absolute())) for name in (path, path.with_suffix(".16k.wav")))
    remedy = "convert it" if shutil.which("ffmpeg") else "install ffmpeg, or convert it"
    return InputError(
        f"cannot read {path} as audio. If it is not damaged, {remedy}: "
        f"ffmpeg -i {old} -ar 16000 {new}"
    )


@lru_cache(maxsize=2)  # A manifest may cut many utterances from one pair of recordings.
def _converted(path: Path, most_seconds: int, *_version: int) -> tempfile.TemporaryDirectory:
    out = tempfile.TemporaryDirectory()
    source = "-protocol_whitelist", "file", "-format_whitelist", _CONTAINERS, "-i", f"file:{path}"
    target = "-vn", "-t", str(most_seconds), "-c:a", "pcm_f32le", f"file:{out.name}/{_NAME}"
    try:
        subprocess.run(["ffmpeg", "-nostdin", *source, *target], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise unreadable(path) from error
    return out
