"""How well will speech recognition work? Estimates that need no decoding.

Names are imported on first use, so that what needs no torch does not wait for it.
"""

lazy from speechbrain_asrperf.acoustics.edit_costs import EditCosts
lazy from speechbrain_asrperf.acoustics.phone_model import PhoneModel
lazy from speechbrain_asrperf.api.calibration import calibrate
lazy from speechbrain_asrperf.api.commands import choose_wording, wake_words
lazy from speechbrain_asrperf.api.confusion import confusions
lazy from speechbrain_asrperf.api.estimation import estimate
lazy from speechbrain_asrperf.api.extraction import extract, load_phone_model
lazy from speechbrain_asrperf.api.improvement import grow_vocab, tune_lm
lazy from speechbrain_asrperf.api.lexical import perplexity
lazy from speechbrain_asrperf.api.measurement import measure
lazy from speechbrain_asrperf.api.ranking import rank_lms
lazy from speechbrain_asrperf.api.simulation import simulate
lazy from speechbrain_asrperf.audio.mfcc import Mfcc
lazy from speechbrain_asrperf.confusability.nearest import edit_costs_of, nearest_words
lazy from speechbrain_asrperf.confusability.solver import log_confusability
lazy from speechbrain_asrperf.distortion.cepstral import CepstralDistance
lazy from speechbrain_asrperf.errors import InputError
lazy from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
lazy from speechbrain_asrperf.frontends.splice import Splice
lazy from speechbrain_asrperf.language.smr import SMRPerplexity
lazy from speechbrain_asrperf.ranks import sharding
lazy from speechbrain_asrperf.report.page import plot, write_report
lazy from speechbrain_asrperf.training.accuracy_stats import EstimatedAccuracyStats
lazy from speechbrain_asrperf.training.acoustic_stats import AcousticPerplexityStats
lazy from speechbrain_asrperf.training.language_metrics import SAWER, AcousticPerplexity
lazy from speechbrain_asrperf.training.losses import CepstralDistanceLoss, EstimatedAccuracyLoss
lazy from speechbrain_asrperf.training.mixins import AcousticPerplexityMixin, EstimatedAccuracyMixin

__all__ = [
    "SAWER",
    "AccuracyEstimator",
    "AcousticPerplexity",
    "AcousticPerplexityMixin",
    "AcousticPerplexityStats",
    "CepstralDistance",
    "CepstralDistanceLoss",
    "EditCosts",
    "EstimatedAccuracyLoss",
    "EstimatedAccuracyMixin",
    "EstimatedAccuracyStats",
    "InputError",
    "Mfcc",
    "PhoneModel",
    "SMRPerplexity",
    "Splice",
    "calibrate",
    "choose_wording",
    "confusions",
    "edit_costs_of",
    "estimate",
    "extract",
    "grow_vocab",
    "load_phone_model",
    "log_confusability",
    "measure",
    "nearest_words",
    "perplexity",
    "plot",
    "rank_lms",
    "sharding",
    "simulate",
    "tune_lm",
    "wake_words",
    "write_report",
]
