"""The logistic estimator of word accuracy."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.estimation import storage
from speechbrain_asrperf.estimation.curve import Curve
from speechbrain_asrperf.estimation.unknown_words import UNKNOWN_FEATURES, Ceilings
from speechbrain_asrperf.files import PathLike

TRANSFORMS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "": lambda x: x,
    "sqrt": lambda x: (x + 0.01).sqrt(),
    "log": lambda x: (x + 0.01).log(),
    "log1p": torch.log1p,
    "logit": lambda percent: ((percent + 0.5) / (100.5 - percent)).log(),
}
"""The offsets keep values and gradients finite at zero."""
_TERM = re.compile(r"(\w+)\((\w+)\)")


class AccuracyEstimator(torch.nn.Module):
    """Word accuracy in percent: a / (1 + exp(−Σ bₖ·xₖ + c)).

    With a `complexity` α, each of a, bₖ and c is p·α^q + r. The article's simpler forms are this
    module with one measure, or with no complexity.

    Parameters
    ----------
    measures
        The names of the xₖ. A name such as ``sqrt(cd_speech)`` applies one of `TRANSFORMS`.
    complexity
        The name of α, a positive measure of the task; None for a single task. With a name such as
        ``logit(sawer)``, α is the odds.
    falling
        Make accuracy fall with every measure, so that no distortion can raise it.
    recogniser, settings
        What the estimator is for, and how its features are made. They are saved with it.

    Attributes
    ----------
    ranges
        The least and the greatest value of each input in the fit.
    ceilings
        If `calibrate` set them, `predict` allows for a task's unknown words.
    notes
        What `calibrate` records beside the fit, such as its cross-validated error.
    held_out
        The real and the estimated accuracy of each row in that cross-validation. It is not saved.

    Examples
    --------
    >>> distances = torch.linspace(0, 10, 21)[:, None]
    >>> accuracy = 90 * torch.sigmoid(4 - distances[:, 0])
    >>> estimator = AccuracyEstimator(["cd_speech"], complexity=None).fit(distances, accuracy)
    >>> round(estimator(torch.tensor([4.0])).item())
    45
    """

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(
        self,
        measures: Sequence[str] = ("cd_speech", "cd_nonspeech"),
        complexity: str | None = "smr_perplexity",
        falling: bool = False,
        recogniser: str = "unnamed",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.measures, self.complexity, self.falling = list(measures), complexity, falling
        self.recogniser, self.settings = recogniser, dict(settings or {})
        terms = [_parsed(name, "") for name in measures]
        terms += [] if complexity is None else [_parsed(complexity, "log")]
        self.inputs = [name for _, name in terms]
        self._transforms = [TRANSFORMS[transform] for transform, _ in terms]
        self.ranges: dict[str, tuple[float, float]] = {}
        self.ceilings: Ceilings | None = None
        self.notes: dict[str, Any] = {}
        self.held_out: list[tuple[float, float]] = []
        self.constants = torch.nn.Parameter(torch.zeros(2 + len(measures), 3, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(len(self.inputs), dtype=torch.float64))
        self.register_buffer("spread", torch.ones(len(self.inputs), dtype=torch.float64))

    def forward(self, distortion: Any, complexity: Any = None) -> torch.Tensor:
        """Return accuracies ``(...)`` from measures ``(..., K)`` and complexities ``(...)``."""
        if not self.ranges:
            raise InputError("this estimator has not been fitted")
        return self._curve(self._stacked(distortion, complexity))(self.constants).clamp(0, 100)

    def predict(self, features: Mapping[str, Any]) -> torch.Tensor:
        """Return the accuracy for inputs given by name, as numbers or as tensors that broadcast."""
        inputs, factor = self.on_curve(features)
        return (factor * self(*self.arguments(inputs))).clamp(max=100)

    def on_curve(self, features: Mapping[str, Any]) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Return the inputs that the curve gets, and the factor on it for unknown words."""
        inputs = {name: self._tensor(features[name]) for name in self.inputs if name in features}
        if self.ceilings and all(name in features for name in UNKNOWN_FEATURES):
            unknown = (self._tensor(features[name]) for name in UNKNOWN_FEATURES)
            return self.ceilings.set_aside(inputs, *unknown)
        return inputs, self._tensor(1)

    def arguments(
        self, inputs: Mapping[str, torch.Tensor]
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Gather inputs given by name into the distortion and the complexity."""
        values = torch.broadcast_tensors(*(inputs[name] for name in self.inputs))
        count = len(self.measures)
        return torch.stack(values[:count], -1), values[count] if self.complexity else None

    def fit(self, distortion: Any, accuracy: Any, complexity: Any = None) -> AccuracyEstimator:
        """Fit by least squares, and return self. The result does not depend on any seed.

        A light penalty holds the dependence on α back until the data ask for it.
        """
        with torch.inference_mode(False):
            raw = self._stacked(distortion, complexity).detach().clone()
            target = self._tensor(accuracy).detach().clone()
            if raw.shape[:-1] != target.shape or target.ndim != 1 or len(target) < 3:
                raise InputError("a fit needs three rows or more, and one accuracy for each")
            if not (self._transformed(raw).isfinite().all() and target.isfinite().all()):
                raise InputError("the measures and accuracies must be finite, and α positive")
            bounds = zip(raw.amin(0).tolist(), raw.amax(0).tolist(), strict=True)
            self.ranges = dict(zip(self.inputs, bounds, strict=True))
            spread, self.centre = torch.std_mean(self._transformed(raw), 0)
            self.spread = spread.where(spread > 1e-6, 1.0)
            self.constants = torch.nn.Parameter(self._curve(raw).fit(target).clone())
        return self

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float64, device=self.centre.device)

    def _stacked(self, distortion: Any, complexity: Any) -> torch.Tensor:
        x = self._tensor(distortion)
        if x.shape[-1:] != (len(self.measures),):
            raise InputError(
                f"the last axis must hold {listing(self.measures)}, not {tuple(x.shape)}"
            )
        if self.complexity is None:
            return x
        if complexity is None:
            raise InputError(f"this estimator also needs the task's {self.complexity}")
        return torch.cat([x, self._tensor(complexity).expand(x.shape[:-1])[..., None]], -1)

    def _transformed(self, raw: torch.Tensor) -> torch.Tensor:
        return torch.stack(
            [f(x) for f, x in zip(self._transforms, raw.unbind(-1), strict=True)], -1
        )

    def _curve(self, raw: torch.Tensor) -> Curve:
        if self.complexity is not None:  # A power law must not run on past the tasks that it saw.
            raw = torch.cat([raw[..., :-1], raw[..., -1:].clamp(*self.ranges[self.inputs[-1]])], -1)
        x = (self._transformed(raw) - self.centre) / self.spread
        z = x[..., -1:] if self.complexity else torch.zeros_like(x[..., -1:])
        return Curve(x[..., : len(self.measures)], z, self.falling)

    def to_json(self) -> dict[str, Any]:
        """Return the estimator as one entry of a calibration file."""
        names = ("measures", "complexity", "falling", "ranges", "notes")
        tensors = {name: tensor.tolist() for name, tensor in self.state_dict().items()}
        ceilings = {"ceilings": vars(self.ceilings)} if self.ceilings else {}
        return {name: getattr(self, name) for name in names} | ceilings | tensors

    @classmethod
    def load_all(cls, path: PathLike) -> list[AccuracyEstimator]:
        """Read every estimator of a calibration file."""
        estimators = []
        with storage.blaming(path):
            recogniser, settings, entries = storage.read(path)
            for entry in entries:
                form = entry["measures"], entry["complexity"], entry["falling"]
                new = cls(*form, recogniser, settings)
                new.load_state_dict({name: new._tensor(entry[name]) for name in new.state_dict()})
                new.ranges = {
                    name: (float(a), float(b)) for name, (a, b) in entry["ranges"].items()
                }
                new.notes = dict(entry["notes"])
                new.ceilings = Ceilings(**entry["ceilings"]) if "ceilings" in entry else None
                new.predict({name: new.ranges[name][0] for name in new.inputs})
                estimators.append(new.requires_grad_(False))
        return estimators

    @classmethod
    def load(cls, path: PathLike) -> AccuracyEstimator:
        """Read what `save` wrote, or the first estimator that `calibrate` wrote."""
        return cls.load_all(path)[0]

    def save(self, path: PathLike) -> None:
        """Write a calibration file that holds this estimator."""
        storage.write(path, self.recogniser, self.settings, [self.to_json()])


def _parsed(term: str, default: str) -> tuple[str, str]:
    """Split ``transform(name)``, or a bare name that takes the `default` transform."""
    match = _TERM.fullmatch(term)
    if match and match[1] not in TRANSFORMS:
        raise InputError(f"{term}: the transforms are {listing(list(TRANSFORMS)[1:])}")
    return (match[1], match[2]) if match else (default, term)
