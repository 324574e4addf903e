"""Our metrics in a recipe whose hooks stay as they are.

Recipes' hooks do not call ``super()``, so the mixin goes first: ``class Scored(Mixin, SEBrain)``.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from speechbrain import Stage
from speechbrain.utils.distributed import if_main_process

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.training.records import RecordStats


class _MetricMixin:
    """Builds the metric that the YAML declares, feeds it in validation and test, and logs it.

    Signals are named by dotted paths from ``predictions``, ``batch`` or ``self``. The summary is
    ready as ``self.asrperf_summary`` when the recipe's own ``on_stage_end`` runs.
    """

    hparams: Any
    stats_hparam: ClassVar[str]
    _logged: ClassVar[tuple[str, ...]]
    asrperf_stats: RecordStats | None = None

    def on_stage_start(self, stage: Stage, epoch: int | None = None) -> None:
        self._recipe.on_stage_start(stage, epoch)
        if not hasattr(self.hparams, self.stats_hparam):
            raise InputError(f"declare the metric in the YAML, as `{self.stats_hparam}: !name:...`")
        self.asrperf_stats = (
            None if stage == Stage.TRAIN else getattr(self.hparams, self.stats_hparam)()
        )

    def compute_objectives(self, predictions: Any, batch: Any, stage: Stage) -> torch.Tensor:
        loss = self._recipe.compute_objectives(predictions, batch, stage)
        if self.asrperf_stats is not None:
            roots = {"predictions": predictions, "batch": batch, "self": self}
            self.asrperf_stats.append(batch.id, *self._signals(roots))
        return loss

    def on_stage_end(self, stage: Stage, stage_loss: float, epoch: int | None = None) -> None:
        if self.asrperf_stats is not None:
            self.asrperf_summary = self.asrperf_stats.summarize()
            if if_main_process() and hasattr(self.hparams, "train_logger"):
                figures = {name: self.asrperf_summary[name] for name in self._logged}
                self.hparams.train_logger.log_stats(
                    {"epoch": epoch or 0}, **{f"{stage.name.lower()}_stats": figures}
                )
        self._recipe.on_stage_end(stage, stage_loss, epoch)

    @property
    def _recipe(self) -> Any:
        return super()

    def _signals(self, roots: dict[str, Any]) -> tuple[Any, ...]:
        raise NotImplementedError


class EstimatedAccuracyMixin(_MetricMixin):
    """Logs `EstimatedAccuracyStats`. The default names are those of the enhancement template."""

    stats_hparam = "accuracy_stats"
    predict_signal = "predictions.wav"
    clean_signal = "batch.clean_sig"
    _logged = ("accuracy", "cd_speech", "cd_nonspeech")

    def _signals(self, roots: dict[str, Any]) -> tuple[Any, ...]:
        return _padded(roots, self.predict_signal)[0], *_padded(roots, self.clean_signal)


class AcousticPerplexityMixin(_MetricMixin):
    """Logs `AcousticPerplexityStats`. The default names are those of the ASR template.

    That template leaves its CTC head out of validation. So unless `log_probs_signal` names them,
    the log-probabilities come from putting the output of `encoder_module` through `head_module`.
    """

    modules: Any
    stats_hparam = "sawer_stats"
    log_probs_signal: str | None = None
    encoder_module = "encoder"
    head_module = "ctc_lin"
    audio_signal = "batch.sig"
    target_signal = "batch.words"
    _logged = ("sawer", "acoustic_perplexity")

    def compute_forward(self, batch: Any, stage: Stage) -> Any:
        if self.asrperf_stats is None or self.log_probs_signal:
            return self._recipe.compute_forward(batch, stage)
        encoder = _find({"self": self}, f"self.modules.{self.encoder_module}")
        with encoder.register_forward_hook(lambda *call: setattr(self, "_encoded", call[-1])):
            return self._recipe.compute_forward(batch, stage)

    def _signals(self, roots: dict[str, Any]) -> tuple[Any, ...]:
        log_probs, _ = _padded(roots, self.log_probs_signal or "self._encoded")
        if not self.log_probs_signal:
            log_probs = _find(roots, f"self.modules.{self.head_module}")(log_probs)
        targets, target_lengths = _padded(roots, self.target_signal)
        return log_probs, targets, _padded(roots, self.audio_signal)[1], target_lengths


def _find(roots: dict[str, Any], path: str) -> Any:
    value: Any = roots
    try:
        for name in path.split("."):
            if name.isdigit():
                value = value[int(name)]
            else:
                value = value[name] if isinstance(value, Mapping) else getattr(value, name)
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"the recipe has no {path}. Set the mixin's attribute to a dotted path from "
            "predictions, batch or self, such as 'predictions.0' or 'batch.clean_sig'."
        ) from error
    return value


def _padded(roots: dict[str, Any], path: str) -> tuple[Any, torch.Tensor | None]:
    """Return a signal, and its relative lengths if it comes with them."""
    value = _find(roots, path)
    return (value[0], value[1]) if isinstance(value, tuple) else (value, None)
