"""A Sphinx ``mdef`` file: the phones, and the senones that each has in each context."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_POSITIONS = "ibes"  # Inside a word, at its beginning, at its end, and its single phone.
_BINARY_ENTRY = [("sequence", "<i4"), ("matrix", "<i4"), ("context", "u1", 4)]


@dataclass(frozen=True)
class Definition:
    """The base phones, and after them in `senones` the triphones.

    Attributes
    ----------
    matrices
        The number of each base phone's transition matrix.
    contexts
        ``(triphones, 4)``: the position in the word, the phone, and its left and right neighbours.
    senones
        ``(phones + triphones, states)``.
    """

    phones: tuple[str, ...]
    matrices: np.ndarray
    contexts: np.ndarray
    senones: np.ndarray

    def senones_of(self, triples: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the senones of phones, given as rows of a phone and its two neighbours.

        `first` and `last` say which begin and end a word. A triphone that is missing is taken from
        another position in the word, or else the base phone stands in.
        """
        keys, order = self._sorted
        found, position = triples[:, 0], first + 2 * last.astype(np.int64)
        for where in (3, 2, 1, 0, position):  # The best comes last.
            wanted = self._keys(where, *triples.T)
            at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            found = np.where(keys[at] == wanted, len(self.phones) + order[at], found)
        return self.senones[found].astype(np.int64)

    def senones_said(self, triples: np.ndarray, pause: int) -> np.ndarray:
        """As `senones_of`, in running speech, where only a `pause` shows that a word ends."""
        return self.senones_of(triples, *(triples[:, 1:] == pause).T)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self._keys(*self.contexts.astype(np.int64).T)
        order = keys.argsort()
        return keys[order], order

    def _keys(self, position: np.ndarray | int, *phones: np.ndarray) -> np.ndarray:
        return position + len(_POSITIONS) * np.ravel_multi_index(phones, (len(self.phones),) * 3)


def read_definition(data: bytes) -> Definition:
    """Read the binary or the text form. A damaged one raises ValueError or LookupError."""
    definition = _binary(data) if data.startswith(b"BMDF") else _text(data.decode())
    if (definition.contexts[:, 1:] >= len(definition.phones)).any():
        raise ValueError("a triphone of its mdef has an unknown phone")
    return definition


def _text(text: str) -> Definition:
    rows = [row for line in text.splitlines() if len(row := line.split()) > 7 and row[0][0] != "#"]
    base = [row for row in rows if row[1:4] == ["-"] * 3]
    index = {row[0]: number for number, row in enumerate(base)}
    contexts = [
        (_POSITIONS.index(row[3]), index[row[0]], index[row[1]], index[row[2]])
        for row in rows[len(base) :]
    ]
    numbers = np.array([row[5:-1] for row in rows], np.int64)
    return Definition(
        tuple(index), numbers[: len(base), 0], np.reshape(contexts, (-1, 4)), numbers[:, 1:]
    )


def _binary(data: bytes) -> Definition:
    at = 12 + int.from_bytes(data[8:12], "little")
    count, total, states, *_, sequences, _, nodes, _ = np.frombuffer(data, "<i4", 10, at).tolist()
    names = data[at + 40 :].split(b"\0", count)[:count]
    at += 40 + 4 * math.ceil((sum(map(len, names)) + count) / 4) + 8 * nodes
    entries = np.frombuffer(data, _BINARY_ENTRY, total, at)
    senones = np.frombuffer(data, "<u2", sequences * states, at + entries.nbytes + 4)
    return Definition(
        tuple(map(bytes.decode, names)),
        entries["matrix"][:count],
        entries["context"][count:],
        senones.reshape(-1, states).take(entries["sequence"], 0),
    )
