"""``simulate``: audio to pass through an outside denoiser or recogniser."""

import re
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import soundfile

from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.audio.io import SAMPLE_RATE, to_pcm
from speechbrain_asrperf.audio.manifest import LABELS
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.estimation.conditions import Condition, Trial
from speechbrain_asrperf.estimation.scenes import read_scenes
from speechbrain_asrperf.estimation.setup import recogniser_of
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.options import Options, given
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.tables import read_table, write_table

MANIFEST = "manifest.csv"
_SIDES = ("clean", "noisy")
_COLUMNS = ("ID", "duration", "clean_wav", "noisy_wav", "wrd", *LABELS)


@dataclass(frozen=True)
class Simulation(Result):
    """The result of `simulate`: where the manifest is, and how many pairs it lists."""

    manifest: str
    pairs: int
    conditions: list[Condition]


@with_warnings
def simulate(out: PathLike, **options: Unpack[Options]) -> Simulation:
    """Write ``clean/``, ``noisy/`` and ``manifest.csv`` in the folder `out`.

    An earlier simulation there is replaced once the new one is whole. Other files are left alone.
    Without `speech`, the built-in probe is used: its words if `words` is given, else its sentences.
    """
    chosen, out = given(options, Options), Path(out)
    recogniser = recogniser_of(chosen) if "model" in chosen else None
    _refuse_to_overwrite(out)
    scenes = read_scenes(chosen, recogniser, connected="words" not in chosen)
    if not scenes.referenced:
        raise InputError("simulate writes pairs, so --noisy needs --clean")
    trials = scenes.trials
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".simulate-", dir=out) as name:
            draft = Path(name)
            rows = _write_audio(draft, trials)
            write_table(draft / MANIFEST, _COLUMNS, rows)
            for part in (*_SIDES, MANIFEST):
                if (out / part).exists():
                    (out / part).rename(draft / f"old-{part}")
                (draft / part).rename(out / part)
    except (OSError, soundfile.SoundFileError) as error:
        raise InputError(f"cannot write in {out}: {error}") from error
    return Simulation(str(out / MANIFEST), len(rows), [trial.condition for trial in trials])


def _write_audio(folder: Path, trials: list[Trial]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for side in _SIDES:
        (folder / side).mkdir()
    for trial in progress(trials, "Simulating"):
        for pair in trial.pairs():
            if pair.front_end:
                raise InputError(f"{trial.condition.denoiser} gives cepstra, which are not audio")
            # Names are safe in any shell, and differ even where file names ignore case.
            name = re.sub(r"[^\w-]+", "_", f"{pair.id[-80:]}__{str(trial.condition)[:80]}").lstrip(
                "-"
            )
            while name.lower() in rows:
                name += f"_{len(rows)}"
            row = {"ID": name, "duration": len(pair.clean) / SAMPLE_RATE, "wrd": pair.text}
            for side, wave in zip(_SIDES, (pair.clean, pair.heard), strict=True):
                row[f"{side}_wav"] = f"{side}/{name}.wav"
                soundfile.write(folder / side / f"{name}.wav", to_pcm(wave), SAMPLE_RATE)
            rows[name.lower()] = row | asdict(trial.condition)
    return list(rows.values())


def _refuse_to_overwrite(out: Path) -> None:
    """Allow only an earlier simulation's own files to be replaced."""
    present = {path for side in _SIDES for path in (out / side).rglob("*")}
    present |= {out / side for side in _SIDES if (out / side).is_file()}
    if (out / MANIFEST).exists():
        rows = [row for _, row in read_table(out / MANIFEST)]
        ours = list(rows[0]) == [column.lower() for column in _COLUMNS]
        if ours and all("__" in row["id"] for row in rows):
            present -= {out / row[f"{side}_wav"] for row in rows for side in _SIDES}
        else:
            present.add(out / MANIFEST)
    if present:
        raise InputError(f"{min(present)} is not from an earlier simulation. Choose another --out.")
