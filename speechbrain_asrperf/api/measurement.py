"""``measure``: how accurate is it really?"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Unpack

from speechbrain_asrperf.acoustics.recogniser import Decode
from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.conditions import MAX_SIMULATED_HOURS, Condition, Pair, Trial
from speechbrain_asrperf.estimation.features import REFERENCED, Listener
from speechbrain_asrperf.estimation.hypotheses import match_hypotheses
from speechbrain_asrperf.estimation.probe import CannotRehearse
from speechbrain_asrperf.estimation.rows import PROBE_PREFIX, Row, read_rows, write_rows
from speechbrain_asrperf.estimation.scenes import Scenes, built_in_speech, read_scenes
from speechbrain_asrperf.estimation.scoring import Score, report_mismatch, score
from speechbrain_asrperf.files import PathLike, fingerprint
from speechbrain_asrperf.language.task import UnknownText
from speechbrain_asrperf.options import Options, given
from speechbrain_asrperf.ranks import is_sharding, shared_out, writes_files

OUTSIDE = "outside"


@dataclass(frozen=True)
class ConditionMeasurement(Condition, Score):
    """The real accuracy in one condition."""


@dataclass(frozen=True)
class Measurement(Result):
    """The result of `measure`."""

    recogniser: str
    conditions: list[ConditionMeasurement]


@with_warnings
def measure(
    *,
    hypotheses: PathLike | Mapping[str, PathLike] | None = None,
    recogniser: str | None = None,
    out: PathLike | None = None,
    **options: Unpack[Options],
) -> Measurement:
    """Decode each condition, or score an outside recogniser's hypotheses for it.

    Parameters
    ----------
    hypotheses
        A file of IDs and words. With `processed`, a file for each name, ``none`` among them.
    recogniser
        The name of the recogniser that made `hypotheses`.
    out
        A CSV file, to which a row for `calibrate` is added after each condition. Conditions that
        it holds already are not decoded again. Under `sharding`, rows are added at the end.
    options
        See `ModelOptions`, `TaskOptions` and `AudioOptions`. The speech needs transcripts.
    """
    chosen = given(options, Options)
    if hypotheses is None and recogniser is not None:
        raise InputError("--recogniser names the source of --hypotheses. To decode, use --model.")
    model = setup.recogniser_of(chosen) if hypotheses is None or "model" in chosen else None
    name = recogniser or (model.name if model else OUTSIDE)
    scenes = read_scenes(chosen, model, connected="words" not in chosen)
    listener = setup.idle_listener(model, chosen)
    transcripts = _transcripts(scenes, listener)
    try:
        listener = setup.at_task(listener, chosen | {"text": transcripts})
    except UnknownText as error:
        hint = "Pass --speech with recordings of this task." if scenes.built_in else ""
        raise InputError(f"the text here is the speech's transcripts. {error} {hint}") from error
    outside = None if hypotheses is None else match_hypotheses(hypotheses, chosen, scenes)
    earlier = {row.key: row for row in read_rows(out)} if out and _has_content(out) else {}
    context, labels = (
        _context(name, chosen, listener),
        (name, _task_name(chosen), listener.connected),
    )
    features_of = _feature_maker(listener, scenes)

    saved, alone = dict(earlier), not is_sharding()
    with ExitStack() as stack:

        @cache  # The decoder starts only if some condition needs it.
        def decoder() -> Decode:
            assert model and listener.weights
            return stack.enter_context(
                model.decoder(listener.task, listener.lexicon, listener.weights)
            )

        def measured(trial: Trial) -> Row:
            pairs = list(_limited(trial.pairs()))
            texts = outside[trial.condition] if outside else None
            audio = (x for p in pairs for x in (p.text, p.clean.numpy(), p.heard.numpy()))
            if (key := fingerprint(context, trial.condition, texts, *audio)) not in saved:
                result = _score(listener, pairs, texts or decoder()([pair.heard for pair in pairs]))
                features = features_of(replace(trial, pairs=pairs.__iter__)) if out else {}
                saved[key] = Row(
                    *labels, trial.condition, **vars(result), features=features, key=key
                )
                if out and alone:
                    write_rows(out, list(saved.values()))
            return saved[key]

        trials = [trial for trial in scenes.trials if not outside or trial.condition in outside]
        rows = shared_out(measured, trials, "Measuring")
    if out and not alone and writes_files():
        write_rows(out, list((earlier | {row.key: row for row in rows}).values()))
    conditions = [
        ConditionMeasurement(row.accuracy, row.standard_error, row.words, **vars(trial.condition))
        for trial, row in zip(trials, rows, strict=True)
    ]
    return Measurement(name, conditions)


def _transcripts(scenes: Scenes, listener: Listener) -> list[str]:
    if mute := [one.id for one in scenes.recordings if not listener.tokenise(one.text or "")]:
        raise InputError(
            f"no transcript for {listing(mute, 3)}. Give the speech as a manifest with a column "
            "'wrd' or 'text', or as a folder with a transcripts.tsv."
        )
    if scenes.built_in:
        note("This is the built-in synthetic speech. For real accuracy, pass yours with --speech.")
    return scenes.transcripts


def _score(listener: Listener, pairs: list[Pair], texts: list[str]) -> Score:
    said = [listener.tokenise(str(pair.text)) for pair in pairs]
    heard = [listener.tokenise(text) for text in texts]
    report_mismatch(said, heard)
    return score(said, heard, isolated=not listener.connected)


def _feature_maker(listener: Listener, scenes: Scenes) -> Callable[[Trial], dict[str, float]]:
    """Return what gives a trial's features, and those of the probe in the same condition."""
    probe = built_in_speech(listener.recogniser, listener.connected)
    on_probe = (
        {t.condition: t for t in scenes.sweep.trials(probe)} if scenes.sweep and probe else {}
    )

    settings: dict | None = {} if scenes.referenced else None

    everything = *REFERENCED, *listener.field_measures

    def observe(trial: Trial, wanted: Collection[str]) -> dict[str, float]:
        if scenes.referenced:
            with suppress(CannotRehearse):
                return listener.observe(trial, "rehearsal", {}, wanted).features
        return listener.hear(trial, None, settings, wanted)[0].features

    def features(trial: Trial) -> dict[str, float]:
        own = observe(trial, everything)
        other = own if scenes.built_in else {}
        if on_probe and not scenes.built_in:
            other = observe(on_probe[trial.condition], REFERENCED)
        if scenes.referenced:
            own = own | listener.strain(trial) | listener.misfit(trial)
        task = listener.task_features()
        return task | own | {PROBE_PREFIX + name: value for name, value in other.items()}

    return features


def _context(name: str, options: Mapping[str, Any], listener: Listener) -> str:
    """Hash all that decides a result, apart from the audio."""
    files = [Path(options[key]) for key in ("lm", "lexicon") if key in options]
    task = listener.task
    entries = (task.model.words, task.log_probs.round(9)) if task else ()
    return fingerprint(name, listener.weights, options.get("keep_case", False), *files, *entries)


def _task_name(options: Mapping[str, Any]) -> str:
    source = options.get("words", options.get("lm", "general"))
    return Path(source).name if isinstance(source, str | os.PathLike) else fingerprint(source)


def _has_content(path: PathLike) -> bool:
    return Path(path).exists() and Path(path).stat().st_size > 0


def _limited(pairs: Iterator[Pair]) -> Iterator[Pair]:
    samples = 0
    for pair in pairs:
        if (samples := samples + len(pair.clean)) > MAX_SIMULATED_HOURS * 3600 * SAMPLE_RATE:
            raise InputError(f"a condition is over the limit of {MAX_SIMULATED_HOURS} hours")
        yield pair
