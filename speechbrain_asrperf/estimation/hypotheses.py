"""An outside recogniser's hypotheses, and the conditions that they belong to."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from speechbrain_asrperf.audio.manifest import TEXT_COLUMNS, refuse_repeats
from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.scenes import Scenes
from speechbrain_asrperf.files import PathLike, read_json, read_text
from speechbrain_asrperf.frontends.registry import NONE
from speechbrain_asrperf.tables import read_table

_TEXT_COLUMNS = (*TEXT_COLUMNS, "hypothesis", "hyp")


def _is_header(line: str) -> bool:
    """A line such as ``u1,id`` is not one: there, "id" is what was heard."""
    first, *rest = (cell.strip('" ').lower() for cell in re.split("[,;\t]", line))
    return bool(rest) and (
        first == "id" or ("id" in rest and (len(rest) > 1 or first in _TEXT_COLUMNS))
    )


def read_hypotheses(path: PathLike) -> dict[str, str]:
    """Read lines of an ID and its words, a table with the columns ID and text, or a JSON object."""
    if Path(path).suffix.lower() == ".json":
        document = read_json(path)
        if not isinstance(document, dict) or not all(isinstance(x, str) for x in document.values()):
            raise InputError(f'{path} must map IDs to words: {{"utt1": "turn left"}}')
        return document
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip(" \t,;")]
    if lines and _is_header(lines[0]):
        rows = [row for _, row in read_table(path)]
        others = [name for name in rows[0] if name != "id"]
        named = [name for name in others if name in _TEXT_COLUMNS]
        if len(columns := named or others) != 1:
            raise InputError(f"{path} must have the columns ID and text, not {listing(rows[0])}")
        pairs = [(row["id"], row[columns[0]]) for row in rows]
    else:
        splits = (
            re.split("\t" if "\t" in line else r"[\s,;]+", line, maxsplit=1) for line in lines
        )
        pairs = [(name.strip('" '), "".join(text)) for name, *text in splits]
    refuse_repeats(path, [name for name, _ in pairs])
    return dict(pairs)


def match_hypotheses(
    hypotheses: PathLike | Mapping[str, PathLike], options: Mapping[str, Any], scenes: Scenes
) -> dict[Condition, list[str]]:
    """Return the hypotheses for each condition that has any, in the order of its recordings."""
    processed = list(options.get("processed", {}))
    if options.keys() & {"denoiser", "choose"} or (scenes.sweep and len(scenes.trials) > 1):
        raise InputError(
            "--hypotheses are for audio that exists. Write it with `simulate`, and pass --manifest."
        )
    if not isinstance(hypotheses, Mapping):
        if processed:
            raise InputError(
                f"say which audio the hypotheses are for: --hypotheses {processed[0]}=FILE, "
                f"or --hypotheses {NONE}=FILE for the noisy files"
            )
        hypotheses = {NONE: hypotheses}
    names = [NONE, *processed]
    if unknown := [name for name in hypotheses if name not in names]:
        raise InputError(
            f"--hypotheses names {listing(unknown)}, but there is only {listing(names)}"
        )
    texts = {}
    for name, path in hypotheses.items():
        heard = read_hypotheses(path)
        for trial in scenes.trials[names.index(name) :: len(names)]:
            if missing := [one.id for one in trial.recordings if one.id not in heard]:
                raise InputError(
                    f"{path} has no line for {listing(missing, 3)}. Where nothing was heard, give "
                    "the ID alone."
                )
            texts[trial.condition] = [heard[one.id] for one in trial.recordings]
    return texts
