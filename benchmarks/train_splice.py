"""Train the built-in SPLICE model on the fitting side's speakers and noises."""

import random

from benchmarks import corpus, grid, tasks
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.files import DATA
from speechbrain_asrperf.frontends.splice import Splice


def stereo_pairs():
    draw = random.Random(0)
    families = {"dictation": 3, "cut": 8, "commands": 8}
    for noise in corpus.SPLIT["noises"]["fit"]:
        for snr in (0, 5, 10, 15, 20, 30, None):
            recordings = [
                recording
                for family, count in families.items()
                for recording in draw.sample(tasks.users_speech("fit", family), count)
            ]
            point = grid.Point("fit", "", Condition(noise, snr))
            yield from (pair.in_step() for pair in point.trial(recordings, "probe").pairs())


if __name__ == "__main__":
    Splice.train(stereo_pairs()).save(DATA / "splice.json")
