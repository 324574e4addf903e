"""Add to each decoded point its features, in ``results/MODEL/rows-SIDE.csv``.

    python -m benchmarks.features [pocketsphinx | wav2vec2 | an4 | whisper]

These are rows as ``asrperf measure --out`` writes them, with two differences. The features come
from other utterances, and from the other half of the noise, than the truth does. And they include
PESQ and STOI, for the baselines. A run resumes.
"""

import sys
from dataclasses import replace
from functools import cache, lru_cache
from statistics import fmean

import pesq
import pystoi
import torch

from benchmarks import corpus, deployed, grid, recognisers, tasks, truth
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.detection import detect_speech, frame_power
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import COSTLY
from speechbrain_asrperf.estimation.concentration import CONCENTRATION
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.features import REFERENCED, SAWER_SCALES, Listener
from speechbrain_asrperf.estimation.field import JOINT
from speechbrain_asrperf.estimation.probe import Probe
from speechbrain_asrperf.estimation.rows import PROBE_PREFIX, Row, read_rows, write_rows
from speechbrain_asrperf.estimation.setup import idle_listener
from speechbrain_asrperf.estimation.strain import strain_features

PARTS = 6  # A task's lists are alike, so a few stand for all.
QUALITY_SECONDS = 15
RANKING = ("floored_sawer", "unknown_rate", "score")
"""Left out, because ``rank-lms`` is fitted on ``rows-language.csv``, which has other speech."""
BUILT_IN = "built-in"
Source = tuple[str, str, int] | tuple[str, str]
"""A side, a family of speech and a turn, or `BUILT_IN` and a kind of probe."""


@cache
def idle(model: str) -> Listener:
    return idle_listener(recognisers.recogniser(model), {})


def trial(source: Source, condition: Condition):
    recordings = probe(source[1]) if source[0] == BUILT_IN else tasks.users_speech(*source)
    return grid.Point("", "", condition).trial(recordings, "probe")


@cache
def aligned(model: str, source: Source) -> Probe | None:
    return idle(model).probe(trial(source, Condition())) if idle(model).scores_frames else None


@cache
def strain(source: Source) -> dict[str, float]:
    return strain_features(trial(source, Condition()))


@lru_cache(maxsize=32)
def heard(model: str, source: Source, condition: Condition):
    field = idle(model).field_measures * (source[0] != BUILT_IN)
    if idle(model).follows_text:
        wanted = *REFERENCED, *field
        return idle(model).observe(trial(source, condition), "rehearsal", {}, wanted), None
    return idle(model).hear(trial(source, condition), aligned(model, source), {}, (*COSTLY, *field))


@lru_cache(maxsize=64)
def listeners(task: grid.Point) -> list[Listener]:
    return [replace(idle(task.model), task=part.task()) for part in task.parts()[:PARTS]]


@cache
def quality(source: Source, condition: Condition) -> dict[str, float]:
    """Return the baselines' measures. They need waveforms, which some front ends do not give."""
    pairs, samples = [], 0
    for pair in trial(source, condition).pairs():
        if pair.front_end:
            return {}
        pairs.append((pair.clean, pair.heard))
        if (samples := samples + len(pair.clean)) > QUALITY_SECONDS * SAMPLE_RATE:
            break
    clean, degraded = (torch.cat(side) for side in zip(*pairs, strict=True))
    power = frame_power(clean[None])
    speech, output = detect_speech(power, power >= 0)[0], frame_power(degraded)
    return {
        "pesq": pesq.pesq(SAMPLE_RATE, clean.numpy(), degraded.numpy()),
        "stoi": pystoi.stoi(clean.numpy(), degraded.numpy(), SAMPLE_RATE),
        "output_snr": 10 * float((output[speech].mean() / output[~speech].mean()).log10()),
    }


def mean(features: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(one[name] for one in features) for name in features[0]}


def features_of(point: grid.Point) -> dict[str, float]:
    model, condition = point.model, point.condition
    at_task = listeners(replace(point, condition=Condition()))
    features = mean([listener.task_features(SAWER_SCALES) for listener in at_task])
    features = {name: x for name, x in features.items() if name not in RANKING}
    if CONCENTRATION in features:  # The lists are pooled.
        features[CONCENTRATION] /= len(at_task)
    own = point.side, tasks.family_of(point.task), point.turn
    if (model, point.side) == (recognisers.DEFAULT, "fit") and deployed.among(condition.denoiser):
        # These rows are for the joint and apparent methods. To others, such denoisers stay unseen.
        seen, _ = idle(model).hear(trial(own, condition), aligned(model, own), None, JOINT)
        return {name: round(x, 4) for name, x in (features | seen.features).items()}
    features |= strain(own) | at_task[0].misfit(trial(own, Condition()))
    built_in = BUILT_IN, "sentences" if tasks.is_connected(point.task) else "words"
    for prefix, source in (("", own), (PROBE_PREFIX, built_in)):
        observation, frames = heard(model, source, condition)
        seen, spliced_from = dict(observation.features), aligned(model, source)
        if spliced_from and at_task[0].task:
            seen |= mean([x.rehearsal(spliced_from)(frames)[0] for x in at_task])
        features |= {prefix + name: x for name, x in seen.items()}
    return {name: round(x, 4) for name, x in (features | quality(own, condition)).items()}


def add_features(model: str, side: str) -> None:
    path = recognisers.results(model) / f"rows-{side}.csv"
    rows = read_rows(path) if path.exists() else []
    done = {grid.Point(side, row.task, row.condition, model).in_turn() for row in rows}
    decoded = truth.read_truth(model).items()
    for point, cells in sorted(decoded, key=lambda x: (x[0].turn, str(x[0].condition))):
        # FSDD is narrow-band even when clean, so it is judged but not fitted.
        if point.side == side and point not in done and (side, point.task) != ("fit", "fsdd-10"):
            labels = cells["recogniser"], point.task, tasks.is_connected(point.task)
            score = float(cells["accuracy"]), float(cells["standard_error"]), int(cells["words"])
            rows.append(Row(*labels, point.condition, *score, features_of(point)))
            write_rows(path, rows)


if __name__ == "__main__":
    for each_side in corpus.SIDES:
        add_features(sys.argv[1] if len(sys.argv) > 1 else recognisers.DEFAULT, each_side)
