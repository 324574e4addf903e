"""Reading the HMMs of a Sphinx model folder."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechbrain_asrperf.acoustics.sphinx.definition import Definition, read_definition
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.errors import InputError

SCORE_UNIT = 1024 * math.log(1.0001)
"""One step of pocketsphinx's 8-bit weights and senone scores, in nats."""
_VARIANCE_FLOOR, _WEIGHT_FLOOR = 1e-4, 1e-7


@dataclass(frozen=True)
class Parameters:
    """Gaussian mixtures over several streams of features. States may share a codebook.

    Attributes
    ----------
    stay
        ``(phones, states)``.
    means, variances
        For each stream, ``(codebooks, densities, dimensions)``.
    weights
        ``(streams, senones, densities)``. The first senones are the states without context.
    codebooks
        The codebook of each of those states.
    transform
        A matrix that the features are multiplied by, if the model has one.
    """

    topology: Topology
    stay: np.ndarray
    means: list[np.ndarray]
    variances: list[np.ndarray]
    weights: np.ndarray
    codebooks: np.ndarray
    transform: np.ndarray | None
    definition: Definition

    @property
    def tied(self) -> bool:
        """Whether states share codebooks. A triphone then has the one of its base phone."""
        return len(self.means[0]) < len(self.codebooks)


def read_parameters(folder: Path) -> Parameters:
    """Read a continuous, phonetically tied or semi-continuous model."""
    try:
        return _read(folder)
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the Sphinx model in {folder}: {error}") from error


def _read(folder: Path) -> Parameters:
    definition = read_definition((folder / "mdef").read_bytes())
    phones, states = definition.phones, definition.senones.shape[1]
    topology = Topology(phones, states, silence="SIL")
    counts = _array(folder / "transition_matrices")[definition.matrices].astype(float)
    means, variances = _gaussians(folder / "means"), _gaussians(folder / "variances")
    if means[0].shape[1] > 256:
        raise ValueError("it has more than 256 densities a codebook")
    if (folder / "sendump").exists():
        weights = _packed_weights((folder / "sendump").read_bytes(), len(means))
    else:
        weights = _array(folder / "mixture_weights").transpose(1, 0, 2)
        weights = weights / weights.sum(-1, keepdims=True).clip(min=_WEIGHT_FLOOR)
    shapes = [stream.shape for stream in means]
    if shapes != [stream.shape for stream in variances] or weights.shape[2] != shapes[0][1]:
        raise ValueError("its means, variances and weights differ in size")
    if max(definition.senones.max(), topology.size - 1) >= weights.shape[1]:
        raise ValueError("it has fewer mixture weights than its mdef needs")
    state = np.arange(topology.size)
    codebooks = {1: 0 * state, len(phones): state // states}.get(len(means[0]), state)
    if codebooks[-1] >= len(means[0]):
        raise ValueError("it has fewer codebooks than its mdef needs")
    transform = folder / "feature_transform"
    return Parameters(
        topology,
        stay=counts.diagonal(axis1=1, axis2=2) / counts.sum(-1),
        means=[stream[: codebooks[-1] + 1] for stream in means],
        variances=[stream[: codebooks[-1] + 1].clip(min=_VARIANCE_FLOOR) for stream in variances],
        weights=weights.astype(np.float32, copy=False).clip(min=_WEIGHT_FLOOR),
        codebooks=codebooks,
        transform=_array(transform)[0, : means[0].shape[-1]] if transform.exists() else None,
        definition=definition,
    )


def _words(path: Path) -> np.ndarray:
    """Return the 32-bit words that follow a Sphinx-3 file's header and byte-order mark."""
    body = path.read_bytes().partition(b"endhdr\n")[2]
    return np.frombuffer(body, "<i4" if body[:1] == b"\x44" else ">i4")[1:].astype(np.int32)


def _array(path: Path) -> np.ndarray:
    words = _words(path)
    return words[4 : 4 + words[3]].view(np.float32).reshape(words[:3])


def _gaussians(path: Path) -> list[np.ndarray]:
    words = _words(path)
    codebooks, streams, densities = words[:3]
    values = words[4 + streams :][: words[3 + streams]].view(np.float32).reshape(codebooks, -1)
    parts = np.split(values, densities * np.cumsum(words[3 : 2 + streams]), axis=1)
    return [part.reshape(codebooks, densities, -1) for part in parts]


def _packed_weights(data: bytes, streams: int) -> np.ndarray:
    at = 0
    while length := int.from_bytes(data[at : at + 4], "little"):
        at += 4 + length
    if b"cluster_count 0" not in data[:at]:
        raise ValueError("its sendump is clustered. Put its mixture_weights there instead.")
    densities, senones = np.frombuffer(data, "<i4", 2, at + 4)
    scores = np.frombuffer(data, np.uint8, offset=at + 12).reshape(streams, densities, senones)
    return np.exp(-SCORE_UNIT * np.arange(256), dtype=np.float32)[scores].transpose(0, 2, 1)
