"""Clean speech that is hard in itself: by its speaker, a room, a raised voice or a noise gate.

    python -m benchmarks.speakers [pocketsphinx | wav2vec2 | whisper] [dictation | commands]

Half of the speech is decoded, and the other half is given to the estimates. A run resumes.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import cycle, product

import torch

from benchmarks import accuracy, cases, corpus, features, grid, outside, recognisers, tasks
from recipes.corpus import transcribed
from speechbrain_asrperf import measure
from speechbrain_asrperf.audio.mixing import reverberate
from speechbrain_asrperf.estimation.calibration import predict
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.prediction import choose_estimator
from speechbrain_asrperf.estimation.scenes import recordings_of
from speechbrain_asrperf.estimation.setup import at_task

SIDE, AS_IT_IS = cases.SIDE, "as it is"
FILTERS = {
    "raised voice": "asetrate=20800,aresample=16000,atempo=0.77",
    "gate": "dynaudnorm,agate=threshold=0.05:ratio=20:range=0.01:release=100",
}
CHANGES = (*corpus.SPLIT["rooms"][SIDE], *FILTERS)
METHODS = {"cepstral": False, "rehearsal": False, "rehearsal, no transcripts": True}


def changed(wave: torch.Tensor, change: str) -> torch.Tensor:
    if change not in FILTERS:
        return wave if change == AS_IT_IS else reverberate(wave, corpus.room(change))
    return outside.processed(wave, f"-af {FILTERS[change]}")


def by_speaker(name: str) -> list[tuple[str, list, list]]:
    """Return each speaker's name, and the two halves of their speech."""
    speakers = {}
    for one in corpus.speech(SIDE, name):
        speakers.setdefault(one.labels["speaker"], []).append(one)
    return [(speaker, said[::2], said[1::2]) for speaker, said in speakers.items()]


def dictation() -> list[tuple]:
    """Return the speech, the change to it, whether it meets a noise, and the task."""
    other, clear = by_speaker("librispeech_test_other"), by_speaker("librispeech_test_clean")
    return [
        *product(other, [AS_IT_IS], (False, True), [{}]),
        *zip(clear[::2], cycle([AS_IT_IS]), cycle((False, True)), cycle([{}])),
        *zip(clear[:12], cycle(CHANGES), cycle((False, True, True)), cycle([{}])),
    ]


def commands() -> list[tuple]:
    (part,) = tasks.parts(SIDE, "commands-35")
    speech = "commands", part.recordings, tasks.users_speech(SIDE, "commands")
    return list(product([speech], (AS_IT_IS, *CHANGES), (False, True), [{"words": part.entries}]))


def rows(model: str, case: tuple) -> list[dict]:
    (_, *halves), change, task, condition = case
    said, own = ([(changed(x, change), text) for x, text in transcribed(half)] for half in halves)
    noise = {"noise": corpus.noise(condition.noise, "truth")} if condition.noise else {}
    options = {"model": recognisers.MODELS[model], "snr": [condition.snr], **noise, **task}
    (real,) = measure(speech=said, **options).conditions
    idle, found = features.idle(model), {}
    tasked = at_task(idle, task | {"text": [text for _, text in said]})
    trial = grid.Point("", "", condition).trial(recordings_of(own), "probe")
    for name in METHODS if model == recognisers.DEFAULT else ["cepstral"]:
        listener, method = replace(tasked, transcribes=METHODS[name]), name.partition(",")[0]
        estimator, inputs = choose_estimator(accuracy.bench(model).calibration, listener, method)
        inputs |= listener.observe(trial, method, {}, estimator.inputs).features
        inputs |= listener.strain(trial)
        doubt = listener.doubt(trial) if method == "rehearsal" else 0.0
        found[f"{name}, without strain"] = predict(estimator, inputs, doubt)
        found[name] = predict(estimator, inputs, doubt, listener.blindness(method))
    strain = {"strain": round(inputs["strain"], 3)}
    return [row | strain for row in cases.rows_for(real.accuracy, found)]


def main(model: str = recognisers.DEFAULT, kind: str = "dictation") -> None:
    noises, named = cycle(corpus.SPLIT["noises"][SIDE]), {}
    for speech, change, noisy, task in {"dictation": dictation, "commands": commands}[kind]():
        snr = 20 if model == recognisers.DEFAULT else 10
        condition = Condition(next(noises), snr) if noisy else Condition()
        named[f"{speech[0]}, {change}, {condition}"] = speech, change, task, condition
    cases.complete(f"speakers-{kind}", model, named, partial(rows, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
