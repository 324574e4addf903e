"""Time all pairs of 10,000 dictionary words beside RapidFuzz, on the same strings and cores."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from benchmarks import corpus, tasks
from speechbrain_asrperf import confusions, load_phone_model, log_confusability
from speechbrain_asrperf.tables import write_table

WORDS, ROUNDS = 10_000, 5


def main() -> None:
    entries, model = tasks.lexicon().entries, load_phone_model()
    words = random.Random(1).sample([word for word in entries if word.isalpha()], WORDS)
    sounds = [entries[word][0] for word in words]
    strings = ["".join(chr(65 + model.topology.index[phone]) for phone in one) for one in sounds]
    # Given the same list twice, RapidFuzz would solve only half of the pairs.
    peer = {"queries": strings, "choices": list(strings), "workers": torch.get_num_threads()}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "words.txt").write_text("\n".join(words))
        command = [Path(sys.executable).with_name("asrperf"), "confusions", "--words", path]
        jobs = {
            "RapidFuzz cdist, unit cost": lambda: cdist(scorer=Levenshtein.distance, **peer),
            "RapidFuzz cdist, weights": lambda: cdist(
                scorer=Levenshtein.distance, scorer_kwargs={"weights": (2, 3, 4)}, **peer
            ),
            "log_confusability": lambda: log_confusability(model, sounds, sounds),
            "confusions()": lambda: confusions(words=words),
            "asrperf confusions": lambda: subprocess.run(command, check=True, capture_output=True),
        }
        confusions(words=words[:50])  # Compile, if that has not been done.
        seconds = {name: [] for name in jobs}
        for _ in range(ROUNDS):  # In turns, so that a busy moment does not fall on one job.
            for name, job in jobs.items():
                began = time.perf_counter()
                job()
                seconds[name].append(time.perf_counter() - began)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    rows = [
        {
            "job": name,
            "seconds": round(median, 2),
            "million_pairs_a_second": round(WORDS**2 / median / 1e6, 1),
            "ratio_to_unit_cost": round(next(iter(medians.values())) / median, 2),
        }
        for name, median in medians.items()
    ]
    write_table(corpus.RESULTS / "solver-speed.csv", list(rows[0]), rows)
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
