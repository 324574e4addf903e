"""SPLICE: stereo-based piecewise linear compensation of cepstra."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, check_format, read_json, write_json
from speechbrain_asrperf.frontends.cepstral import CepstralFrontEnd, plain_cepstra

FORMAT_VERSION = 1


def _levelled(wave: torch.Tensor) -> torch.Tensor:
    """Return cepstra whose loud frames have c0 near 0, so that the gain does not matter."""
    cepstra = plain_cepstra(wave)
    cepstra[:, 0] -= np.percentile(cepstra[:, 0], 95)
    return torch.from_numpy(cepstra)


def _described(cepstra: torch.Tensor) -> torch.Tensor:
    """Append to each frame the utterance's noise floor, which stands for its environment."""
    quiet = cepstra[:, 0] <= cepstra[:, 0].quantile(0.2)
    return torch.cat([cepstra, cepstra[quiet, :3].mean(0).expand(len(cepstra), -1)], 1)


@dataclass(frozen=True, eq=False)
class Splice(CepstralFrontEnd):
    """A Gaussian mixture over noisy cepstra, with a correction for each component."""

    weights: torch.Tensor
    means: torch.Tensor
    variances: torch.Tensor
    corrections: torch.Tensor

    def __call__(self, wave: torch.Tensor) -> torch.Tensor:
        cepstra = _levelled(wave)
        cepstra = cepstra + self._posteriors(_described(cepstra)) @ self.corrections
        cepstra[:, 0] += 70  # Pocketsphinx leaves frames with a negative c0 out of its mean.
        return cepstra

    def _posteriors(self, frames: torch.Tensor) -> torch.Tensor:
        precision = 1 / self.variances
        constant = 2 * self.weights.log() + (precision.log() - self.means**2 * precision).sum(1)
        score = constant + 2 * frames @ (self.means * precision).T - frames**2 @ precision.T
        return (score / 2).softmax(1)

    @classmethod
    def train(
        cls,
        pairs: Iterable[tuple[torch.Tensor, torch.Tensor]],
        components: int = 256,
        rounds: int = 15,
        seed: int = 0,
    ) -> Splice:
        """Fit to ``(noisy, clean)`` waveforms that are in step, by expectation-maximisation."""
        stereo = [(_described(_levelled(noisy)), _levelled(clean)) for noisy, clean in pairs]
        frames, clean = (torch.cat(side) for side in zip(*stereo, strict=True))
        if len(frames) < 10 * components:
            raise InputError(f"{len(frames)} frames are too few to train {components} components")
        start = torch.randperm(len(frames), generator=torch.Generator().manual_seed(seed))
        spread, size = frames.var(0), clean.shape[1]
        model = cls(
            torch.full((components,), 1 / components),
            frames[start[:components]],
            spread.expand(components, -1),
            torch.zeros(components, size),
        )
        wanted = torch.cat([frames, frames**2, clean - frames[:, :size]], 1)
        for _ in range(rounds):
            counts, sums = torch.full((components,), 1e-3), torch.zeros(components, wanted.shape[1])
            for block in wanted.split(8192):
                posteriors = model._posteriors(block[:, : len(spread)])
                counts, sums = counts + posteriors.sum(0), sums + posteriors.T @ block
            means, squares, corrections = (sums / counts[:, None]).split(len(spread), 1)
            variances = (squares - means**2).maximum(0.01 * spread)
            model = cls(counts / counts.sum(), means, variances, corrections)
        return model

    def save(self, path: PathLike) -> None:
        """Write the model as JSON."""
        arrays = {
            name: [" ".join(f"{value:.5g}" for value in row) for row in array.view(len(array), -1)]
            for name, array in vars(self).items()
        }
        write_json(path, {"format": "asrperf-splice", "version": FORMAT_VERSION, **arrays})

    @classmethod
    def load(cls, path: PathLike) -> Splice:
        """Read a model that `save` wrote."""
        document = read_json(path)
        check_format(path, document, "splice", FORMAT_VERSION)
        names = ("weights", "means", "variances", "corrections")
        return cls(*(torch.from_numpy(np.loadtxt(document[name], np.float32)) for name in names))
