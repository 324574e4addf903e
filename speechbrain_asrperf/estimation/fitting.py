"""Fitting a calibration to measured rows, and cross-validating it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from speechbrain_asrperf.acoustics.recogniser import same_recogniser
from speechbrain_asrperf.distortion.cepstral import CepstralDistance
from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.estimation.calibration import GUARDS, method_of
from speechbrain_asrperf.estimation.concentration import CONCENTRATION
from speechbrain_asrperf.estimation.conditions import TELEPHONE
from speechbrain_asrperf.estimation.estimator import AccuracyEstimator
from speechbrain_asrperf.estimation.field import FIELD_METHODS
from speechbrain_asrperf.estimation.interval import fit_interval
from speechbrain_asrperf.estimation.kind import SENTENCES, Kind
from speechbrain_asrperf.estimation.misfit import MISFIT
from speechbrain_asrperf.estimation.rehearsal import BREVITY
from speechbrain_asrperf.estimation.rows import Row
from speechbrain_asrperf.estimation.strain import STRAIN
from speechbrain_asrperf.estimation.unknown_words import CEILING, UNKNOWN_FEATURES, Ceilings
from speechbrain_asrperf.progress import progress

LEAST_ROWS = 4
_ROWS_A_CONSTANT = 2
_LEAST_APART = 10
_FOLDS = 4


@dataclass(frozen=True)
class Form:
    """The arguments of an `AccuracyEstimator`."""

    measures: tuple[str, ...]
    complexity: str | None = None
    falling: bool = False

    def estimator(self, recogniser: str = "") -> AccuracyEstimator:
        form = self.measures, self.complexity, self.falling
        return AccuracyEstimator(*form, recogniser, _default_settings())


@cache
def _default_settings() -> dict[str, Any]:
    return CepstralDistance().settings


ARTICLE_FORMS = {
    "article": Form(("cd_speech", "cd_nonspeech"), "smr_perplexity"),
    "two-cds": Form(("cd_speech", "cd_nonspeech")),
    "one-cd": Form(("cd_speech",)),
    "one-cd-smr": Form(("cd_speech",), "smr_perplexity"),
}
_DISTANCES = ("sqrt(envelope)", "sqrt(cd_speech)", "sqrt(delta_speech)", "sqrt(delta_nonspeech)")
_REHEARSED = "logit(rehearsed_sawer)"
_CORRECTED = (_REHEARSED, "sqrt(delta_nonspeech)", "rehearsed_pause_margin")
_SEARCHED = "logit(rehearsed_list_errors)"
_SENTENCES = "logit(rehearsed_sentence_errors)"
_UNITS = "logit(rehearsed_unit_errors)"
_POSTERIORS = ("log(entropy)", "sqrt(temporal_distance)", "sqrt(jitter)")
_APPARENT = ("logit(apparent_sphinx)", "apparent_unrest")
_JOINT = (*_APPARENT, "log(joint_entropy)", "sqrt(joint_temporal_distance)", "sqrt(joint_jitter)")
_MODULATION = ("sqrt(modulation)", "sqrt(delta_speech)")
_LEARNT = {
    "garbled-sphinx": ("logit(garbled_sphinx)", "sqrt(delta_nonspeech)", _MODULATION[0]),
    "garbled-wav2vec2": ("logit(garbled_wav2vec2)",),
    "garbled-whisper": ("logit(garbled_whisper)",),
    "garbled-concealed": ("logit(garbled_whisper)", "sqrt(concealment)"),
    "garbled-modulation": ("logit(garbled_wav2vec2)", _MODULATION[0]),
    "apparent-sphinx": _APPARENT,
    "apparent-wav2vec2": ("logit(apparent_wav2vec2)",),
    "apparent-whisper": ("logit(apparent_whisper)",),
    "joint-strain": ("joint_strain",),
    "joint-vowels": ("joint_strain", "joint_vowels"),
}
OUR_FORMS = {
    **{
        name + suffix: Form(measures, complexity, falling=True)
        for name, measures in _LEARNT.items()
        for suffix, complexity in (("", None), ("-blurred", "logit(blurred_sawer)"))
    },
    "modulation": Form(_MODULATION[:1], falling=True),
    "modulation-smr": Form(_MODULATION[:1], "smr_perplexity", falling=True),
    "modulation-blurred": Form(_MODULATION[:1], "logit(blurred_sawer)", falling=True),
    "modulation-delta": Form(_MODULATION, falling=True),
    "root-cd": Form(("sqrt(cd_speech)",), falling=True),
    "envelope": Form(("sqrt(envelope)",), falling=True),
    "distances": Form(_DISTANCES, falling=True),
    "distances-smr": Form(_DISTANCES, "smr_perplexity", falling=True),
    "distances-sawer": Form(_DISTANCES, "logit(sawer)", falling=True),
    "distances-blurred": Form(_DISTANCES, "logit(blurred_sawer)", falling=True),
    "rehearsal": Form((_REHEARSED,), falling=True),
    "rehearsal-pauses": Form((_REHEARSED, "rehearsed_pause_loss"), falling=True),
    "rehearsal-insertions": Form((_REHEARSED, "rehearsed_pause_loss", BREVITY)),
    "rehearsal-distance": Form((_REHEARSED, "sqrt(envelope)"), falling=True),
    "rehearsal-modulation": Form((_REHEARSED, _MODULATION[0]), falling=True),
    "rehearsal-corrected": Form(_CORRECTED),
    "rehearsal-lengths": Form((*_CORRECTED, BREVITY)),
    "search": Form((_SEARCHED,), falling=True),
    "search-corrected": Form((_SEARCHED, *_CORRECTED, BREVITY)),
    "sentences": Form((_SENTENCES,), falling=True),
    "sentences-pauses": Form((_SENTENCES, "rehearsed_pause_loss"), falling=True),
    "phones": Form(("log(rehearsed_phone_loss)",), falling=True),
    "phones-modulation": Form(("log(rehearsed_phone_loss)", _MODULATION[0]), falling=True),
    "phones-distance": Form(("log(rehearsed_phone_loss)", "sqrt(envelope)"), falling=True),
    # A distance beside these fits rows of one kind of speech better, but then misses hard speakers.
    "units": Form((_UNITS,), falling=True),
    "units-sawer": Form((_UNITS, "logit(sawer)"), falling=True),
    "units-rehearsal": Form((_UNITS, _REHEARSED), falling=True),
    "tokens": Form(("logit(rehearsed_token_errors)",), falling=True),
    "entropy": Form(("log(entropy)",), falling=True),
    "posteriors": Form(_POSTERIORS),
    "posteriors-smr": Form((*_POSTERIORS, "log(smr_perplexity)")),
    "posteriors-blurred": Form((*_POSTERIORS, "logit(blurred_sawer)")),
    "joint": Form(_JOINT),
    "joint-blurred": Form(_JOINT, "logit(blurred_sawer)"),
}
FORMS = OUR_FORMS | ARTICLE_FORMS
CLEAN_FORMS = [
    [
        Form(("log(misheard_words)", "misheard_words"), falling=True),
        Form(("logit(misheard_words)",), falling=True),
        Form(("log(misheard_words)", "log1p(unknown_rate)"), falling=True),
        Form(("logit(floored_sawer)", "unknown_rate"), falling=True),
        Form(("logit(floored_sawer)", "log1p(unknown_rate)"), falling=True),
    ],
    [Form(("log(score)",), falling=True)],
    [Form(("logit(sawer)",), falling=True)],
]
"""For ``rank-lms``: the best of the first group that the rows can support. A recogniser that spells
out unknown words loses the rarest, and little more as a vocabulary shrinks, hence the logarithm."""


def form_named(name: str | None) -> dict[str, Form]:
    """Return the forms to try: the one that is named, or else all of ours."""
    if name is not None and name not in FORMS:
        raise InputError(f"no form {name!r}. Choose from {listing(FORMS, len(FORMS))}.")
    return OUR_FORMS if name is None else {name: FORMS[name]}


def fit_estimators(rows: Sequence[Row], form: str | None = None) -> list[AccuracyEstimator]:
    """Fit the best form for each method, kind of task and kind of speech that the rows allow."""
    forms = form_named(form)
    if not all(same_recogniser(row.recogniser, rows[0].recogniser) for row in rows):
        names = sorted({row.recogniser for row in rows})
        raise InputError(f"the rows are from several recognisers: {listing(names)}. Keep one.")
    estimators = []
    own_form: dict[Kind, dict[str, Form]] = {}
    counts = Counter(row.kind for row in rows)
    fewest = min(counts[SENTENCES], counts[SENTENCES._replace(few_words=True)])
    apart = form is None and fewest >= _LEAST_APART
    groups = defaultdict(list)
    for row in rows:
        groups[row.kind if apart else row.kind._replace(few_words=False)].append(row)
    kinds = sorted(groups)
    uses = [*itertools.product((False, True), ("cepstral", "rehearsal"))]
    uses += [(False, method) for method in FIELD_METHODS]
    for kind, (built_in, method) in progress(list(itertools.product(kinds, uses)), "Fitting"):
        # Real and synthetic speech give like distances, so a second choice would only add luck.
        tried = own_form.get(kind, forms) if method == "cepstral" else forms
        candidates = [
            (name, candidate, usable)
            for name, candidate in tried.items()
            if method_of(candidate.estimator()) == method
            and (usable := _usable(groups[kind], candidate, built_in, chosen=form is not None))
        ]
        if candidates:
            estimators.append(best := _best(candidates, built_in))
            if method == "cepstral":
                own_form[kind] = form_named(best.notes["form"])
    clean = [row for row in rows if row.connected and row.features.get("cd_nonspeech", 1) < 1e-4]
    for alike in CLEAN_FORMS if estimators else ():
        candidates = [
            ("clean", one, usable)
            for one in alike
            for usable in [_usable(clean, one, built_in=False, chosen=False)]
            if len({row.features["sawer"] for row in usable}) >= LEAST_ROWS
        ]
        if candidates:
            estimators.append(_best(candidates, built_in=False))
            break
    if not estimators:
        raise InputError(
            f"{len(rows)} rows are too few, or too alike, for {'this' if form else 'any'} form. "
            f"Measure at least {LEAST_ROWS} conditions of one kind of task, from easy to hard; "
            "20 give a useful fit. A form with a task measure needs --words or --lm in `measure`."
        )
    return estimators


def fit_form(form: Form, rows: Sequence[Row], built_in: bool) -> AccuracyEstimator:
    """Fit one form to rows that all have its inputs."""
    estimator = form.estimator(rows[0].recogniser)
    columns = _columns(estimator, rows, built_in)
    if columns.keys() >= set(UNKNOWN_FEATURES) and form in OUR_FORMS.values():
        estimator.ceilings = Ceilings(min(columns[CEILING]), max(columns[CEILING]))
    inputs, factor = estimator.on_curve(columns)
    distortion, complexity = estimator.arguments(inputs)
    estimator.fit(distortion, truths(rows) / factor.numpy(), complexity)
    return estimator.requires_grad_(False)


def truths(rows: Sequence[Row]) -> np.ndarray:
    """Return the accuracies. Insertions can take one far below zero, where estimates stop."""
    return np.array([row.accuracy for row in rows]).clip(min=0)


def estimates(estimator: AccuracyEstimator, rows: Sequence[Row], built_in: bool) -> np.ndarray:
    """Return an estimator's accuracy for each row."""
    return estimator.predict(_columns(estimator, rows, built_in)).numpy(force=True)


def cross_validate(form: Form, rows: Sequence[Row], built_in: bool) -> np.ndarray:
    """Estimate each row from a fit that saw neither its noise nor its task, if there are enough."""
    noises = _folds([row.condition.noise for row in rows])
    tasks = _folds([row.task for row in rows])
    # Past the smallest and the largest task no confident number is given, so those two stay in.
    sizes = np.array([row.features.get("smr_perplexity", 0) for row in rows])
    ends = (sizes == sizes.min()) ^ (sizes == sizes.max())
    names = np.array([row.task for row in rows])  # A task's size varies with the text said.
    always = ~tasks.any() | np.isin(names, names[ends])
    if not noises.any() and not tasks.any():
        noises = np.argsort([row.accuracy for row in rows]).argsort() % min(len(rows), 5)
    held_out = np.empty(len(rows))
    for noise, task in set(zip(noises, tasks, strict=True)):
        test = (noises == noise) & (tasks == task)
        train = ((noises != noise) | ~noises.any()) & ((tasks != task) | always)
        train &= ~test
        train = train if train.sum() >= max(3, len(rows) / 4) else ~test
        train = train if train.sum() >= 3 else np.ones_like(train)
        estimator = fit_form(form, list(itertools.compress(rows, train)), built_in)
        held_out[test] = estimates(estimator, list(itertools.compress(rows, test)), built_in)
    return held_out


def _folds(labels: list[str | None]) -> np.ndarray:
    names = sorted(set(labels), key=str)
    return np.array([names.index(label) % _FOLDS * (len(names) >= _FOLDS) for label in labels])


def _columns(estimator: AccuracyEstimator, rows: Sequence[Row], built_in: bool) -> dict[str, list]:
    inputs = [row.inputs(built_in) for row in rows]
    names = estimator.inputs + [x for x in UNKNOWN_FEATURES if all(x in one for one in inputs)]
    return {name: [values[name] for values in inputs] for name in names}


def _usable(rows: list[Row], form: Form, built_in: bool, chosen: bool) -> list[Row]:
    """Return the rows that have a form's inputs, or none if they cannot support it."""
    names = form.estimator().inputs
    rows = [row for row in rows if row.inputs(built_in).keys() >= set(names)]
    constants = (2 + len(form.measures)) * (2 if form.complexity else 1)
    simplest = chosen or constants == 3
    if len(rows) < (LEAST_ROWS if simplest else _ROWS_A_CONSTANT * constants):
        return []
    idle = any(len({row.inputs(built_in)[name] for row in rows}) == 1 for name in names[1:])
    # The words of any sentences are about as long, so a slope there would fit only luck.
    idle |= BREVITY in names and rows[0].connected
    return [] if idle and not chosen else rows


def _best(candidates: list[tuple[str, Form, list[Row]]], built_in: bool) -> AccuracyEstimator:
    """Return the fit with the least cross-validated error, of named forms with their rows."""
    most, fits = max(len(rows) for *_, rows in candidates), []
    for name, form, rows in candidates:
        if len(rows) >= 0.8 * most:  # A form that fits only a few would look better than it is.
            estimator = fit_form(form, rows, built_in)
            error = np.sqrt(np.mean((estimates(estimator, rows, built_in) - truths(rows)) ** 2))
            fits.append((error, estimator, name, form, rows))
    validated: list[AccuracyEstimator] = []
    for error, estimator, name, form, rows in sorted(fits, key=lambda fit: fit[0]):
        if all(error < one.notes["rmse"] for one in validated):  # Unseen rows fit no better.
            validated.append(_validated(estimator, name, form, rows, built_in))
    return min(validated, key=lambda one: one.notes["rmse"])


def _validated(
    estimator: AccuracyEstimator, name: str, form: Form, rows: list[Row], built_in: bool
) -> AccuracyEstimator:
    held_out = cross_validate(form, rows, built_in)
    errors = held_out - truths(rows)
    inputs = [row.inputs(built_in) for row in rows]
    if method_of(estimator) in FIELD_METHODS:  # They hear no clean speech, so its band is no limit.
        lines = (row.condition.room == TELEPHONE for row in rows)
        inputs = [
            {**x, "narrowband": 1.0} if on else x for x, on in zip(inputs, lines, strict=True)
        ]
    guarded = {g: [values[g] for values in inputs] for g in GUARDS if all(g in v for v in inputs)}
    estimator.held_out = list(zip(truths(rows).tolist(), held_out.tolist(), strict=True))
    estimator.notes = {
        "form": name,
        **rows[0].kind._replace(few_words=all(row.kind.few_words for row in rows))._asdict(),
        "built_in": built_in,
        "rows": len(rows),
        "rmse": float(np.sqrt((errors**2).mean())),
        **fit_interval(held_out, truths(rows), [row.condition for row in rows]),
        "guards": {guard: [min(values), max(values)] for guard, values in guarded.items()},
    }
    for feature in [CONCENTRATION] + [STRAIN, MISFIT] * (name not in ARTICLE_FORMS):
        if known := [values[feature] for values in inputs if feature in values]:
            estimator.notes[feature] = float(np.mean(known))
    return estimator
