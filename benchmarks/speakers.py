"""Clean speech that is hard in itself: by its speaker, a room, a raised voice or a noise gate.

    python -m benchmarks.speakers [pocketsphinx | wav2vec2 | whisper] [dictation | commands]
    python -m benchmarks.speakers fit

Half of the speech is decoded, and the other half is given to the estimates. ``fit`` instead takes
the fitting side's dictation whole, as field recordings, and writes pocketsphinx's
``rows-speakers.csv`` for ``calibrate``. A run resumes.
"""

import sys
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path

import torch

from benchmarks import cases, corpus, grid, outside, recognisers, tasks
from recipes.corpus import transcribed
from speechbrain_asrperf import estimate, measure
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.mixing import reverberate
from speechbrain_asrperf.estimation.calibration import Calibration
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.misfit import MISFIT
from speechbrain_asrperf.estimation.strain import STRAIN

SIDE, AS_IT_IS = cases.SIDE, "as it is"
FILTERS = {
    "raised voice": "asetrate=20800,aresample=16000,atempo=0.77",
    "gate": "dynaudnorm,agate=threshold=0.05:ratio=20:range=0.01:release=100",
    "soft gate": "dynaudnorm,agate=threshold=0.04:ratio=4:range=0.1:attack=50:release=200",
    "quick gate": "dynaudnorm,agate=threshold=0.025:ratio=100:range=0.002:attack=5:release=40",
}


def changes(side: str) -> tuple[str, ...]:
    return *corpus.SPLIT["rooms"][side], "raised voice", "gate"


def changed(wave: torch.Tensor, change: str) -> torch.Tensor:
    if change not in FILTERS:
        return wave if change == AS_IT_IS else reverberate(wave, corpus.room(change))
    return outside.processed(wave, f"-af {FILTERS[change]}")


def by_speaker(side: str, name: str) -> list[tuple[str, list, list]]:
    """Return each speaker's name, and the two halves of their speech."""
    speakers = {}
    for one in corpus.speech(side, name):
        speakers.setdefault(one.labels["speaker"], []).append(one)
    return [(speaker, said[::2], said[1::2]) for speaker, said in speakers.items()]


def dictation(side: str) -> list[tuple]:
    """Return the speech, the change to it, whether it meets a noise, and the task."""
    other, clear = (by_speaker(side, f"librispeech_test_{x}") for x in ("other", "clean"))
    gated = clear * (side == "fit")  # With other settings than the test side's.
    return [
        *product(other, [AS_IT_IS], (False, True), [{}]),
        *zip(clear[::2], cycle([AS_IT_IS]), cycle((False, True)), cycle([{}])),
        *zip(clear[:12], cycle(changes(side)), cycle((False, True, True)), cycle([{}])),
        *zip(gated, cycle(("soft gate", "quick gate")), cycle((False, True, True)), cycle([{}])),
    ]


def commands(side: str) -> list[tuple]:
    (part,) = tasks.parts(side, "commands-35")
    speech = "commands", part.recordings, tasks.users_speech(side, "commands")
    task = {"words": part.entries}
    return list(product([speech], (AS_IT_IS, *changes(side)), (False, True), [task]))


@cache
def without_allowance(model: str) -> Path:
    """Return the shipped calibration, without its notes on how hard its speech was."""
    calibration = Calibration.shipped_for(recognisers.recogniser(model).name)
    for one in calibration.estimators:
        one.notes = {name: x for name, x in one.notes.items() if name not in (STRAIN, MISFIT)}
    calibration.save(path := corpus.WORK / f"without-allowance-{model}.json")
    return path


def rows(model: str, case: tuple) -> list[dict]:
    (_, *halves), change, task, condition = case
    said, own = ([(changed(x, change), text) for x, text in transcribed(half)] for half in halves)
    options = {"model": recognisers.MODELS[model], "snr": [condition.snr], **task}

    def noise(use: str) -> torch.Tensor | None:
        return condition.noise and corpus.noise(condition.noise, use)

    (real,) = measure(speech=said, noise=noise("truth"), **options).conditions
    bare = [wave for wave, _ in own]
    ways = {"cepstral": own, "cepstral, no transcripts": bare}
    if model == recognisers.DEFAULT:
        options["text"] = [text for _, text in said]
        ways |= {"rehearsal": own, "rehearsal, no transcripts": bare}
    heard = partial(estimate, noise=noise("probe"), **options)
    found = {
        name + suffix: heard(speech=x, method=name.partition(",")[0], calibration=c).conditions[0]
        for name, x in ways.items()
        for suffix, c in (("", None), (", without allowance", without_allowance(model)))
    }
    for method in cases.FIELD_METHODS.get(model, ()):
        found[method] = heard(speech=bare, method=method).conditions[0]
    return cases.measured_rows(real, found)


def named_cases(model: str, kind: str, side: str) -> dict[str, tuple]:
    noises, named = cycle(corpus.SPLIT["noises"][side]), {}
    for speech, change, noisy, task in {"dictation": dictation, "commands": commands}[kind](side):
        snr = 20 if model == recognisers.DEFAULT else 10
        condition = Condition(next(noises), snr) if noisy else Condition()
        named[f"{speech[0]}, {change}, {condition}"] = speech, change, task, condition
    return named


def add_field_row(case: tuple, out: Path) -> None:
    (_, first, second), change, _, condition = case
    said = [replace(one, clean=changed(read_audio(one.clean), change)) for one in (*first, *second)]
    pairs = grid.Point("", "", condition).trial(said, "truth").pairs()
    measure(noisy=[(pair.heard, pair.text) for pair in pairs], out=out)


def main(model: str = recognisers.DEFAULT, kind: str = "dictation") -> None:
    cases.complete(f"speakers-{kind}", model, named_cases(model, kind, SIDE), partial(rows, model))


if __name__ == "__main__":
    if sys.argv[1:] == ["fit"]:
        for each in named_cases(recognisers.DEFAULT, "dictation", "fit").values():
            add_field_row(each, recognisers.results(recognisers.DEFAULT) / "rows-speakers.csv")
    else:
        main(*sys.argv[1:])
