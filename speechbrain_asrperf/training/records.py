"""The base of our metrics: a record for each utterance, gathered across processes."""

from abc import ABC, abstractmethod
from typing import IO, Any

import torch
from speechbrain.utils.metric_stats import MetricStats

from speechbrain_asrperf.errors import InputError, listing

Summary = dict[str, float | str]
_WORST_SHOWN = 10


class RecordStats(MetricStats, ABC):
    """Keeps one record for each ID, so an utterance that is seen twice counts once.

    Under DDP every process must call `summarize`, which gathers all records the first time after
    an `append`. `write_stats` never waits for another process.

    Attributes
    ----------
    ids, scores
        After `summarize`: each utterance and its score, worst first.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Forget all utterances."""
        super().clear()
        self._records: dict[str, Any] = {}
        self._gathered = False

    def _keep(self, key: str, record: Any) -> None:
        self._records[str(key)] = record
        self.summary: Summary = {}
        self._gathered = False

    @abstractmethod
    def _judge(self, records: dict[str, Any]) -> tuple[Summary, list[tuple[str, float]]]:
        """Return the pooled figures, as finite built-in floats, and the scores, worst first."""

    def summarize(self, field: str | None = None) -> Any:
        """Return the summary, or one field of it. All its numbers can go in a checkpoint's meta."""
        if (
            not self._gathered
            and torch.distributed.is_available()
            and torch.distributed.is_initialized()
        ):
            everyone: list[Any] = [None] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(everyone, self._records)
            # The lowest rank's record wins, so that all processes choose the same checkpoint.
            self._records = {key: record for some in everyone[::-1] for key, record in some.items()}
            self.summary = {}
        self._gathered = True
        summary = self._summary()
        if field is not None and field not in summary:
            raise InputError(f"the summary has no field {field!r}, only {listing(summary, 20)}")
        return dict(summary) if field is None else summary[field]

    def write_stats(self, filestream: IO[str], verbose: bool = False) -> None:
        """Write the summary and the worst utterances."""
        summary = self._summary()
        lines = [
            f"{name}: {x:.6g}" if isinstance(x, float) else f"{name}: {x}"
            for name, x in summary.items()
        ]
        lines.append("Worst utterances:")
        lines += [
            f"  {key}: {x:.2f}"
            for key, x in zip(self.ids[:_WORST_SHOWN], self.scores, strict=False)
        ]
        filestream.write("\n".join(lines) + "\n")
        if verbose:
            print("\n".join(lines))

    def _summary(self) -> Summary:
        if not self.summary:
            figures, scores = self._judge(dict(sorted(self._records.items())))
            self.ids, self.scores = [key for key, _ in scores], [score for _, score in scores]
            worst_id, worst_score = scores[0] if scores else ("", 0.0)
            self.summary = figures | {"worst_id": worst_id, "worst_score": worst_score}
        return self.summary
