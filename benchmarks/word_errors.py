"""Decode tasks whose words are said many times, so that each has an error rate of its own.

    python -m benchmarks.word_errors [pocketsphinx | wav2vec2] [fit | test]

A run resumes.
"""

import random
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import cycle, islice

from benchmarks import corpus, grid, recognisers, tasks
from benchmarks.commands import wording
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.estimation.sentence_rehearsal import in_place_of
from speechbrain_asrperf.tables import write_table

LISTS = ("commands", "cut", "phrases")
"""Speech Commands, words cut from LibriSpeech, and model-written commands spoken by Flite."""
CASES = {
    "pocketsphinx": dict.fromkeys(LISTS, 10) | {"digits-and-letters": 6, "dictation-5k": 3},
    "wav2vec2": dict.fromkeys(LISTS, 5),
}
TOKENS = 24


@dataclass(frozen=True)
class Case:
    """A list of `entries`, or without them the task of sentences that `family` names."""

    side: str
    family: str
    number: int
    entries: tuple[str, ...]
    condition: Condition

    def part(self) -> tasks.Part:
        if not self.entries:
            return tasks.parts(self.side, self.family)[0]
        return tasks.Part([x for entry in self.entries for x in self._tokens(entry)], self.entries)

    def _tokens(self, entry: str) -> list[Recording]:
        """Return `TOKENS` of an entry. One that is taken twice gets new noise."""
        if self.family == "phrases":
            said = [Recording(x, wording.spoken(entry, x), entry) for x in wording.VOICES]
        else:
            said = tasks.tokens_of(tasks.often_said(self.side, self.family)[entry])
        said = islice(cycle(random.Random(self.number).sample(said, len(said))), TOKENS)
        return [replace(one, id=f"{entry} {at}") for at, one in enumerate(said)]


def cases(model: str, side: str) -> list[Case]:
    found = []
    for family, count in CASES[model].items():
        draw = random.Random(f"{side} {family}")
        noises = draw.sample(corpus.SPLIT["noises"][side], 10)
        snrs, sizes = cycle((10, 15, 20, 5, 15)), cycle((18, 12, 16))
        denoisers = cycle(("none", "none", "mmse", "none", "wiener", "none"))
        for number, noise in enumerate(noises[:count]):
            entries = _entries(side, family, next(sizes), draw) if family in LISTS else ()
            condition = Condition(noise, next(snrs), None, next(denoisers))
            found.append(Case(side, family, number, entries, condition))
    return found


def _entries(side: str, family: str, size: int, draw: random.Random) -> tuple[str, ...]:
    if family != "phrases":
        return tuple(draw.sample(list(tasks.often_said(side, family)), size))
    sets = [x for name, x in wording.command_sets(side).items() if name.startswith(side)]
    lines = draw.sample([line for lines in sets for line in lines], size)
    return tuple(dict.fromkeys(draw.choice(line.split(" | ")) for line in lines))


def heard(model: str, case: Case) -> dict[str, Counter]:
    """Return how often each entry is heard as what."""
    path = recognisers.results(model) / f"word-errors-{case.side}.csv"
    rows = corpus.saved_rows(path)
    key = {"family": case.family, "case": str(case.number)}
    if not (own := [row for row in rows if row.items() >= key.items()]):
        own = [key | cells for cells in _decoded(model, case)]
        write_table(path, list(own[0]), rows + own)
    counts = defaultdict(Counter)
    for row in own:
        counts[row["spoken"]][row["heard"]] = int(row["count"])
    return counts


def _decoded(model: str, case: Case) -> list[dict]:
    recogniser, part = recognisers.recogniser(model), case.part()
    pairs = list(grid.Point(case.side, "", case.condition).trial(part.recordings).pairs())
    with recogniser.decoder(part.task(), recogniser.lexicon(), recogniser.weights) as decode:
        texts = decode([pair.heard for pair in pairs])
    counts = Counter()
    for pair, text in zip(pairs, texts, strict=True):
        said, words = (
            [x.lower()] if case.entries else x.lower().split() for x in (pair.text, text)
        )
        counts.update(zip(said, in_place_of(said, words, ""), strict=True))
    return [{"spoken": a, "heard": b, "count": n} for (a, b), n in sorted(counts.items())]


def main(model: str = recognisers.DEFAULT, side: str = "test") -> None:
    for case in cases(model, side):
        print(case.family, case.condition, len(heard(model, case)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
