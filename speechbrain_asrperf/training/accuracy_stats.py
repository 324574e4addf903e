"""Estimated word accuracy as a SpeechBrain metric."""

from collections.abc import Sequence
from typing import Any

import torch

from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import DISTANCES
from speechbrain_asrperf.estimation.calibration import predict
from speechbrain_asrperf.estimation.interval import SPEECH_SECONDS, sampling_doubt
from speechbrain_asrperf.estimation.pooling import pooled
from speechbrain_asrperf.estimation.unknown_words import CEILING
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.training.losses import EstimatedAccuracyLoss
from speechbrain_asrperf.training.records import RecordStats, Summary


class EstimatedAccuracyStats(RecordStats):
    """The word accuracy that a recogniser would reach behind an enhancer, by the cepstral method.

    The summary has ``accuracy`` (from the distances pooled over all frames), its interval ``low``
    to ``high``, ``in_range`` (1 or 0), the distances, and the ``worst_id`` and ``worst_score``.
    The arguments are those of `EstimatedAccuracyLoss`.
    """

    def __init__(
        self, sample_rate: int = SAMPLE_RATE, calibration: PathLike | None = None, **options: Any
    ) -> None:
        super().__init__()
        self._loss = EstimatedAccuracyLoss(sample_rate, calibration, **options)

    @torch.no_grad()
    def append(
        self,
        ids: Sequence[str],
        predict: torch.Tensor,
        target: torch.Tensor,
        lengths: torch.Tensor | None = None,
    ) -> None:
        """Add enhanced and clean waveforms ``(batch, time)``, with their relative `lengths`."""
        # A diverged model's output counts as silence. A NaN could get the best checkpoint deleted.
        predict, target = (
            x.float().nan_to_num(0, 0, 0).clamp(-1e6, 1e6) for x in (predict, target)
        )
        sums = self._loss.distance.sums(predict, target, lengths).double().cpu()
        for key, record in zip(ids, sums.tolist(), strict=True):
            self._keep(key, record)

    def _judge(self, records: dict[str, Any]) -> tuple[Summary, list[tuple[str, float]]]:
        loss = self._loss
        summary: Summary = {
            "recogniser": loss.estimator.recogniser,
            "calibration": loss.calibration,
        }
        if not records:
            return summary | dict.fromkeys(
                ("accuracy", "low", "high", "in_range", *DISTANCES), 0.0
            ), []
        sums = torch.tensor(list(records.values()), dtype=torch.float64)
        distances = pooled(sums.sum(0), loss.distance)
        doubt = sampling_doubt(distances.pop(SPEECH_SECONDS))
        features = loss.features | distances | {"narrowband": loss.narrowband}
        whole = predict(loss.estimator, features, doubt)
        summary |= {"accuracy": whole.accuracy, "low": whole.low, "high": whole.high}
        summary |= {"in_range": float(not whole.outside), **distances}
        scores = zip(records, loss.accuracy(sums).tolist(), strict=True)
        ranked = sorted(scores, key=lambda pair: pair[1])
        return summary, [(key, min(score, loss.features[CEILING])) for key, score in ranked]
