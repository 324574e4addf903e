"""Time the ten nearest words of every word in the dictionary, beside RapidFuzz on the same pairs.

The peer, and the exact ten that ours are checked against, are computed for a sample of the words.
"""

import resource

import torch

from benchmarks import tasks
from benchmarks.speed import solver, timing
from speechbrain_asrperf import load_phone_model, log_confusability, nearest_words

TOP, SAMPLE = 10, 4000


def main() -> None:
    model, found = load_phone_model(), []
    sounds = [variants[0] for variants in tasks.lexicon().entries.values()]
    nearest_words(model, sounds[:100])  # Compile, if that has not been done.
    ours = timing.seconds_of(lambda: found.append(nearest_words(model, sounds, TOP)))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    sample = torch.randperm(len(sounds), generator=torch.Generator().manual_seed(2))[:SAMPLE]
    strings = solver.strings_of(model, sounds)
    queries = [strings[n] for n in sample]
    peer = timing.medians({"": lambda: solver.peer(queries, strings, dtype="uint8")}, 3)[""]
    peer *= len(sounds) / SAMPLE
    exact = log_confusability(model, [sounds[n] for n in sample], sounds)
    tenth = exact.scatter_(1, sample[:, None], -torch.inf).topk(TOP).values[:, -1:]
    hits = exact.gather(1, found[0].numbers[sample]) >= tenth
    row = {"words": len(sounds), "seconds": ours, "peer_seconds": peer, "ratio": peer / ours}
    row |= {"percent_found": 100 * float(hits.double().mean()), "gigabytes": gigabytes}
    timing.save("nearest", [{name: round(x, 2) for name, x in row.items()}])


if __name__ == "__main__":
    main()
