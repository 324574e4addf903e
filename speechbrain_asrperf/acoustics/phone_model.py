"""What confusability needs to know of a recogniser: its phones, their durations, and κ."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, check_format, opened, replacing

FORMAT_VERSION = 1
MAX_STATES = 16_384


class PhoneModel:
    """Left-to-right phone HMMs, and how well each state explains the frames of each other.

    Parameters
    ----------
    phones
        The symbols. State `k` of phone number `p` has the index ``p * states + k``.
    stay
        Self-loop probabilities in [0, 1), shape ``(phones, states)``.
    log_kappa
        ``log_kappa[i, j]`` is the log-likelihood of a frame of spoken state `i` under heard state
        `j`. The sum over paths converges only if ``κ[i, j] * stay[i] * stay[j] < 1``.
    blank
        For a CTC model, the phone that is the blank. Such a model has one state a phone.
    skip
        For a CTC model, the probability that no blank stands between two different phones.
    info
        JSON-like facts that are saved with the model: its recogniser, units and how κ was made.

    Examples
    --------
    >>> PhoneModel(["a", "b"], [[0.5], [0.6]], [[0.0, -3.0], [-2.0, 0.0]]).topology.size
    2
    """

    def __init__(
        self,
        phones: Sequence[str],
        stay: Any,
        log_kappa: Any,
        blank: str | None = None,
        skip: float = 0.5,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self.phones = tuple(phones)
        self.log_kappa = torch.as_tensor(log_kappa)
        if self.log_kappa.dtype != torch.float64:
            self.log_kappa = self.log_kappa.float()
        self.stay = torch.as_tensor(stay, dtype=torch.float64, device=self.log_kappa.device)
        self.blank, self.skip, self.info = blank, float(skip), dict(info or {})
        self._check()
        self.topology = Topology(self.phones, self.stay.shape[1], blank)

    def _check(self) -> None:
        stay, size = self.stay.detach(), self.stay.numel()
        if len(set(self.phones)) != len(self.phones):
            raise InputError("the phones of a phone model must all differ")
        if stay.ndim != 2 or len(stay) != len(self.phones) or not 0 < size <= MAX_STATES:
            raise InputError(
                f"stay must have shape ({len(self.phones)}, states), with at most {MAX_STATES} "
                f"states in all, not {tuple(stay.shape)}"
            )
        if self.log_kappa.shape != (size, size):
            raise InputError(
                f"log_kappa must be {size} by {size}, not {tuple(self.log_kappa.shape)}"
            )
        if not ((stay >= 0) & (stay < 1)).all():
            raise InputError("stay must lie in [0, 1)")
        log_stay = stay.flatten().log()
        if not (self.log_kappa.detach() + log_stay[:, None] + log_stay < 0).all():
            raise InputError(
                "the sum over paths needs kappa[i, j] * stay[i] * stay[j] < 1, and no NaN. "
                "Normalise kappa, for example to min(1, kappa[i, j] / kappa[i, i])."
            )
        if self.blank is not None and (self.blank not in self.phones or stay.shape[1] != 1):
            raise InputError("a CTC model has one state a phone, and its blank is one of them")
        if not 0 <= self.skip < 1:
            raise InputError(f"skip must lie in [0, 1), not {self.skip:g}")

    def to(self, device: torch.device | str) -> PhoneModel:
        """Return the model with its tensors on `device`."""
        return self.with_kappa(self.log_kappa.to(device))

    def with_kappa(self, log_kappa: torch.Tensor) -> PhoneModel:
        """Return the model with another log κ."""
        return PhoneModel(self.phones, self.stay, log_kappa, self.blank, self.skip, self.info)

    def save(self, path: PathLike) -> None:
        """Write a NumPy archive of plain arrays and JSON, which runs no code when it is loaded."""
        header = {"format": "asrperf-phone-model", "version": FORMAT_VERSION}
        header |= {name: getattr(self, name) for name in ("phones", "blank", "skip", "info")}
        with replacing(path) as temporary, temporary.open("wb") as stream:
            np.savez(
                stream,
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                stay=self.stay.numpy(force=True),
                log_kappa=self.log_kappa.numpy(force=True),
            )

    @classmethod
    def load(cls, path: PathLike) -> PhoneModel:
        """Read a model that `save` wrote."""
        with opened(path) as stream:
            try:
                archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
                header = json.loads(archive["header"].tobytes())
                check_format(path, header, "phone-model", FORMAT_VERSION)
                options = {name: header[name] for name in ("blank", "skip", "info")}
                return cls(header["phones"], archive["stay"], archive["log_kappa"], **options)
            except InputError:
                raise
            except (
                zipfile.BadZipFile,
                zlib.error,
                KeyError,
                TypeError,
                ValueError,
                RuntimeError,
            ) as error:
                raise InputError(f"{path} is not a phone model, or is damaged: {error}") from error
