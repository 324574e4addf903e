"""Measured rows: what `measure` saves and `calibrate` reads."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.kind import FEW_WORDS, Kind
from speechbrain_asrperf.estimation.sentence_rehearsal import SENTENCES_SEARCHED
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.tables import parse_number, read_table, write_table

FORMAT_VERSION = 1
"""Raise it when a feature's definition changes."""
PROBE_PREFIX = "probe_"
"""Marks the features of the built-in probe. The others are those of the user's speech."""
_LABELS = ("version", "recogniser", "task", "connected", "noise", "snr", "room", "denoiser", "key")
_NUMBERS = ("accuracy", "standard_error", "words")


@dataclass(frozen=True)
class Row:
    """A real accuracy, with the features that it is to be estimated from.

    Attributes
    ----------
    connected
        True for sentences, False for entries of a list.
    key
        A hash of the audio, the task and the decoder, by which `measure` resumes.
    """

    recogniser: str
    task: str
    connected: bool
    condition: Condition
    accuracy: float
    standard_error: float
    words: int
    features: dict[str, float] = field(default_factory=dict)
    key: str = ""

    @property
    def kind(self) -> Kind:
        """The kind of its task, which shows in the features that could be measured."""
        few = any(name.endswith((FEW_WORDS, SENTENCES_SEARCHED)) for name in self.features)
        return Kind(self.connected, "smr_perplexity" not in self.features, few)

    def inputs(self, built_in: bool) -> Mapping[str, float]:
        """Return the task's features with those of the built-in probe, or of the user's speech."""
        return self._inputs[built_in]

    @cached_property
    def _inputs(self) -> tuple[dict[str, float], dict[str, float]]:
        own = {k: v for k, v in self.features.items() if not k.startswith(PROBE_PREFIX)}
        probe = {k.removeprefix(PROBE_PREFIX): v for k, v in self.features.items() if k not in own}
        return own, own | probe if probe else {}


def write_rows(path: PathLike, rows: Sequence[Row]) -> None:
    """Write rows as CSV, with one column for each feature."""
    features = dict.fromkeys(name for row in rows for name in row.features)
    cells = (
        vars(row)
        | asdict(row.condition)
        | row.features
        | {"version": FORMAT_VERSION, "connected": int(row.connected)}
        for row in rows
    )
    write_table(path, [*_LABELS, *_NUMBERS, *features], cells)


def read_rows(path: PathLike) -> list[Row]:
    """Read what `write_rows` wrote."""
    rows = []
    for line, cells in read_table(path):
        if missing := [name for name in (*_LABELS, *_NUMBERS) if name not in cells]:
            raise InputError(
                f"{path} was not written by `measure --out`: it lacks {listing(missing)}"
            )
        numbers = {
            name: parse_number(text, f"{path}:{line}: {name}")
            for name, text in cells.items()
            if name in ("version", "connected", *_NUMBERS)
            or (name and text and name not in _LABELS)
        }
        if (version := numbers.pop("version")) != FORMAT_VERSION:
            raise InputError(f"{path}:{line} has format version {version:g}. Upgrade the package.")
        accuracy, error, words = (numbers.pop(name) for name in _NUMBERS)
        task = cells["recogniser"], cells["task"], bool(numbers.pop("connected"))
        condition = Condition.from_labels(cells, f"{path}:{line}")
        rows.append(Row(*task, condition, accuracy, error, int(words), numbers, cells["key"]))
    return rows
