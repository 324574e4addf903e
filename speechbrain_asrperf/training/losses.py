"""Losses for an enhancer: the cepstral distances, and the accuracy estimated from them."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch

from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import DISTANCES, CepstralDistance, mean_distances
from speechbrain_asrperf.errors import InputError, collecting_notes, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.concealment import CONCEALMENT
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.prediction import choose_estimator
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.options import TaskOptions, given
from speechbrain_asrperf.training.reuse import reused

_REDUCTIONS: dict[str, Callable] = {
    "mean": torch.mean,
    "sum": torch.sum,
    "batch": lambda losses: losses,
}


def _reduced(losses: torch.Tensor, reduction: str) -> torch.Tensor:
    if reduction not in _REDUCTIONS:
        raise InputError(f"reduction must be one of {listing(_REDUCTIONS)}, not {reduction!r}")
    return _REDUCTIONS[reduction](losses)


class CepstralDistanceLoss(torch.nn.Module):
    """A weighted sum of CD_s, CD_n and their two delta distances.

    Parameters
    ----------
    weights
        In that order. The delta distances see the flutter that a denoiser adds.
    options
        Those of `CepstralDistance`.
    """

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        weights: tuple[float, ...] = (1.0, 0.3, 1.0, 0.3),
        **options: Any,
    ) -> None:
        super().__init__()
        self.distance, self.weights = CepstralDistance(sample_rate, **options), tuple(weights)

    def forward(
        self,
        predict: torch.Tensor,
        target: torch.Tensor,
        lengths: torch.Tensor | None = None,
        reduction: str = "mean",
    ) -> torch.Tensor:
        """Compare waveforms ``(batch, time)``. `reduction` is ``mean``, ``sum`` or ``batch``."""
        sums = self.distance.sums(predict, target, lengths, costly=False)
        distances = mean_distances(sums)[:, :4]
        return _reduced((distances * distances.new_tensor(self.weights)).sum(-1), reduction)


class EstimatedAccuracyLoss(torch.nn.Module):
    """The error rate, from 0 to 1, that the cepstral method estimates for each utterance.

    Parameters
    ----------
    calibration
        A file from `calibrate`. Give this or the recogniser, as ``model="pocketsphinx/en-us"``.
    options
        The recogniser and the task, as `estimate` takes them.
    """

    def __init__(
        self, sample_rate: int = SAMPLE_RATE, calibration: PathLike | None = None, **options: Any
    ) -> None:
        super().__init__()
        chosen = given(options, TaskOptions)
        if calibration is None and "model" not in chosen:
            raise InputError(
                "an estimate is for one recogniser. Give calibration=FILE, or the recogniser as "
                "model=NAME, such as model='pocketsphinx/en-us'."
            )
        estimator, self.features, self.calibration = _prepared(
            chosen | {"calibration": calibration}
        )
        self.estimator = copy.deepcopy(estimator)
        self.distance = CepstralDistance(sample_rate, **estimator.settings)
        self.narrowband = float(sample_rate < SAMPLE_RATE)

    def accuracy(self, sums: torch.Tensor) -> torch.Tensor:
        """Return the accuracy in percent for `CepstralDistance.sums`, pooled or not."""
        distances = dict(zip(DISTANCES, mean_distances(sums).unbind(-1), strict=True))
        return self.estimator.predict(self.features | distances).to(sums)

    def forward(
        self,
        predict: torch.Tensor,
        target: torch.Tensor,
        lengths: torch.Tensor | None = None,
        reduction: str = "mean",
    ) -> torch.Tensor:
        """Compare waveforms ``(batch, time)``. `reduction` is ``mean``, ``sum`` or ``batch``."""
        return _reduced(
            1 - self.accuracy(self.distance.sums(predict, target, lengths)) / 100, reduction
        )


@reused
def _prepared(options: Mapping[str, Any]) -> tuple[AccuracyEstimator, dict[str, float], str]:
    estimator = None
    with collecting_notes() as notes:
        recogniser, _, calibration = setup.calibrated_recogniser(options, options["calibration"])
        if calibration:
            listener = setup.at_task(setup.idle_listener(recogniser, options), options)
            estimator, features = choose_estimator(calibration, listener, "cepstral")
    if estimator is None or calibration is None:
        raise InputError(notes[-1])
    for text in notes:
        note(text)
    return estimator, features | {CONCEALMENT: 0.0}, calibration.name  # No input is given.
