"""How well will speech recognition work? Estimates that need no decoding.

Names are imported on first use, so that what needs no torch does not wait for it.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "errors",
    "sharding": "ranks",
    "Mfcc": "audio.mfcc",
    "SMRPerplexity": "language.smr",
    "Splice": "frontends.splice",
    "CepstralDistance": "distortion.cepstral",
    "PhoneModel": "acoustics.phone_model",
    "EditCosts": "acoustics.edit_costs",
    "edit_costs_of": "confusability.nearest",
    "nearest_words": "confusability.nearest",
    "log_confusability": "confusability.solver",
    "AccuracyEstimator": "estimation.estimator",
    "AcousticPerplexityStats": "training.acoustic_stats",
    "AcousticPerplexity": "training.language_metrics",
    "SAWER": "training.language_metrics",
    "EstimatedAccuracyStats": "training.accuracy_stats",
    "EstimatedAccuracyLoss": "training.losses",
    "CepstralDistanceLoss": "training.losses",
    "EstimatedAccuracyMixin": "training.mixins",
    "AcousticPerplexityMixin": "training.mixins",
    "plot": "report.page",
    "write_report": "report.page",
    "choose_wording": "api.commands",
    "wake_words": "api.commands",
    "grow_vocab": "api.improvement",
    "tune_lm": "api.improvement",
    "calibrate": "api.calibration",
    "confusions": "api.confusion",
    "estimate": "api.estimation",
    "extract": "api.extraction",
    "load_phone_model": "api.extraction",
    "measure": "api.measurement",
    "perplexity": "api.lexical",
    "rank_lms": "api.ranking",
    "simulate": "api.simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
