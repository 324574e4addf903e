"""Add to each decoded point its features, and write ``results/rows-SIDE.csv``. It resumes."""

import csv
import time
from functools import cache

import torch

from benchmarks import corpus, grid, tasks
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.estimation.conditions import *
from speechbrain_asrperf.estimation.features import *
from speechbrain_asrperf.estimation.rehearsal import *

R = load_recogniser(None)
L = Listener(R, None, tasks.lexicon(), R.weights, str.split)


def recs(key):
    return probe(key[1]) if key[0] == "builtin" else tasks.users_speech(*key)


@cache
def get_probe(key):
    return L.probe(grid.Point("", "", Condition()).trial(recs(key)))


def heard(key, c):
    f = corpus.WORK / "scores" / f"{key[0]}_{key[1]}_{c}.pt"
    f.parent.mkdir(exist_ok=True)
    if not f.exists():
        o, s = L.hear(grid.Point("", "", c).trial(recs(key), "probe"), get_probe(key), {})
        torch.save((o.features, s.half()), f)
    o, s = torch.load(f)
    return o, s.float()


def keys(side, name):
    return {
        "": (side, tasks.family_of(name)),
        "probe_": ("builtin", "sentences" if tasks.is_connected(name) else "words"),
    }


if __name__ == "__main__":
    rows = list(csv.DictReader(open("benchmarks/results/truth.csv")))
    for r in rows:
        t = time.process_time()
        for k in keys(r["side"], r["task"]).values():
            heard(k, Condition.from_labels(r, ""))
        print(round(time.process_time() - t, 1), end=" ", flush=True)
