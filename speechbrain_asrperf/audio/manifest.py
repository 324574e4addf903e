"""Lists of recordings: SpeechBrain CSV and JSON manifests, TSV transcripts, and folders."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speechbrain_asrperf.audio.io import Audio, Clip, find_audio
from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.files import PathLike, read_json, read_text
from speechbrain_asrperf.tables import parse_number, read_table

LABELS = ("noise", "snr", "room", "denoiser")
TRANSCRIPTS = "transcripts.tsv"
_CLEAN_COLUMNS = ("clean_wav", "wav", "path")
TEXT_COLUMNS = ("wrd", "words", "text")
_ROOT = re.compile(r"\$data_root|\{data_root\}")


@dataclass(frozen=True)
class Recording:
    """Clean speech, with its transcript and a degraded copy if there are any.

    `labels` say which condition the degraded copy is in. A `trusted` transcript is surely right.
    """

    id: str
    clean: Audio
    text: str | None = None
    noisy: Audio | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    trusted: bool = False


def read_recordings(path: PathLike, data_root: PathLike | None = None) -> list[Recording]:
    """List a manifest, one audio file, or a folder (by its ``transcripts.tsv`` if it has one)."""
    path = Path(path)
    if (path / TRANSCRIPTS).is_file():
        path = path / TRANSCRIPTS
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() in (".csv", ".tsv", ".json", ".txt") or not path.exists():
        return read_manifest(path, data_root)
    return [Recording(path.stem, Clip(path))]


def _read_folder(folder: Path) -> list[Recording]:
    """Transcripts are those of LibriSpeech's ``CHAPTER.trans.txt``, beside the audio."""
    files = find_audio(folder)
    texts: dict[tuple[Path, str], str] = {}
    for parent in {file.parent for file in files.values()}:
        for path in parent.glob("[!.]*.trans.txt"):
            lines = [words for line in read_text(path).splitlines() if (words := line.split())]
            refuse_repeats(path, [name for name, *_ in lines])
            texts |= {(parent, name): " ".join(words) for name, *words in lines}
    return [Recording(name, Clip(x), texts.get((x.parent, x.stem))) for name, x in files.items()]


def pair_folders(
    clean: PathLike, noisy: PathLike, data_root: PathLike | None = None
) -> list[Recording]:
    """Pair each noisy file with the clean file of the same relative name. Two files pair too."""
    references = {recording.id: recording for recording in read_recordings(clean, data_root)}
    if Path(clean).is_file() and Path(noisy).is_file():
        degraded = {name: Path(noisy) for name in list(references)[:1]}
    else:
        degraded = find_audio(noisy)
    if missing := [name for name in degraded if name not in references]:
        raise InputError(f"{clean} has no clean file for {listing(missing)} of {noisy}")
    return [
        Recording(name, references[name].clean, references[name].text, Clip(path))
        for name, path in degraded.items()
    ]


def match_processed(recordings: Sequence[Recording], folder: PathLike) -> list[Clip]:
    """Find in `folder` a denoiser's output for each noisy file, by its relative name or its ID."""
    found = find_audio(folder)
    clips = []
    for recording in recordings:
        names = [recording.id]
        if isinstance(noisy := recording.noisy, Clip) and not noisy.start and not noisy.stop:
            parts = Path(os.path.normpath(noisy.path)).with_suffix("").parts
            names = ["/".join(parts[first:]) for first in range(len(parts))] + names
        name = next((name for name in names if name in found), None)
        if name is None:
            raise InputError(f"{folder} has no file for {recording.id!r} ({recording.noisy})")
        clips.append(Clip(found[name]))
    if shared := [str(clip) for clip, count in Counter(clips).items() if count > 1]:
        raise InputError(f"{listing(shared)} matches several noisy files. Name the outputs by ID.")
    return clips


def read_manifest(path: PathLike, data_root: PathLike | None = None) -> list[Recording]:
    """Read a manifest. `data_root` stands for ``$data_root`` and ``{data_root}`` in paths only."""
    path = Path(path)
    rows = _json_rows(path) if path.suffix.lower() == ".json" else [r for _, r in read_table(path)]
    recordings = []
    for row in rows:
        column = next((name for name in _CLEAN_COLUMNS if name in row), None)
        if column is None:
            raise InputError(
                f"{path} has no header with a column 'wav', 'clean_wav' or 'path'. "
                f"Its first line has {listing(row)}."
            )
        name = row.get("id") or os.path.splitext(str(row[column]))[0]  # noqa: PTH122
        text = next((str(row[key]) for key in TEXT_COLUMNS if row.get(key) is not None), None)
        clean = _clip(path, name, row, column, data_root)
        noisy = _clip(path, name, row, "noisy_wav", data_root) if "noisy_wav" in row else None
        labels = {key: str(row[key]) for key in LABELS if row.get(key) not in (None, "")}
        recordings.append(Recording(name, clean, text, noisy, labels))
    refuse_repeats(path, [recording.id for recording in recordings])
    return recordings


def refuse_repeats(path: PathLike, names: list[str]) -> None:
    """Raise an error that names the IDs which a file lists twice."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: the ID {listing(repeated)} is repeated")


def _json_rows(path: Path) -> list[dict[str, Any]]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats(path, [key for key, _ in pairs])
        return dict(pairs)

    document = read_json(path, object_pairs_hook=unique)
    rows = document.values() if isinstance(document, dict) else []
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f'{path} must map IDs to records: {{"utt1": {{"wav": "utt1.wav"}}}}')
    return [{k.lower(): v for k, v in row.items()} | {"id": name} for name, row in document.items()]


def _clip(
    manifest: Path, name: str, row: dict[str, Any], column: str, data_root: PathLike | None
) -> Clip:
    entry = row[column] if isinstance(row[column], dict) else row | {"file": row[column]}
    file = str(entry.get("file") or "").replace("\\", "/")
    if _ROOT.search(file):
        if data_root is None:
            raise InputError(f"{manifest} uses data_root in its paths. Pass --data-root.")
        file = _ROOT.sub(lambda _: str(Path(data_root).absolute()), file)
    # SpeechBrain reads paths from the working directory; `simulate` writes them from the manifest.
    path = next((path for path in (manifest.parent / file, Path(file)) if path.is_file()), None)
    if path is None:
        raise InputError(f"{manifest}: {column} of {name!r} is missing: no such file {file!r}")
    start, stop = (
        parse_number(str(entry.get(key) or 0), f"{manifest}: {key} of {name!r}")
        for key in ("start", "stop")
    )
    if start < 0 or start % 1 or stop % 1 or stop < 0 or 0 < stop < start:
        raise InputError(f"{manifest}: start and stop of {name!r} must count samples, in order")
    # As in SpeechBrain, a stop equal to the start means the end of the file.
    return Clip(path, int(start), None if stop in (0, start) else int(stop))
