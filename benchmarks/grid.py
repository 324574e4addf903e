"""The sample of conditions and tasks that is decoded."""

import random
from dataclasses import dataclass
from itertools import cycle

from benchmarks import corpus, tasks
from speechbrain_asrperf.estimation.conditions import Condition, Speech, Trial, simulated_trials
from speechbrain_asrperf.frontends.registry import BUILT_IN, load_denoiser

FRONT_ENDS = list(BUILT_IN)
# For each side: scenes heard through every front end, single conditions, dictation and digits.
COUNTS = {"fit": (10, 80, 42, 18), "test": (10, 50, 28, 12)}


@dataclass(frozen=True)
class Point:
    side: str
    task: str
    condition: Condition

    def trial(self, recordings, use: str = "truth") -> Trial:
        """Put `recordings` in this point's condition, with the half of its noise for `use`."""
        c = self.condition
        (trial,) = simulated_trials(
            Speech(recordings),
            {c.noise: corpus.noise(c.noise, use) if c.noise else None},
            [c.snr],
            {c.room: corpus.room(c.room)},
            {c.denoiser: load_denoiser(c.denoiser)},
            seed=0,
        )
        return trial


def _side_points(side: str) -> list[list[Point]]:
    draw = random.Random(side)

    def endless(items):
        return cycle(draw.sample(items, len(items)))

    noises = endless(corpus.SPLIT["noises"][side])
    rooms = endless([*corpus.SPLIT["rooms"][side], "telephone", *[None] * 15])
    front_ends = endless(FRONT_ENDS + ["none"] * 3)
    names = tasks.ARTICLE + tasks.HARD[side] + tasks.ISOLATED + tasks.ISOLATED[:3]
    dictation = endless([n for n in names if n.startswith("dictation")] + [tasks.GENERAL] * 2)
    lists = [name for name in names if not tasks.is_connected(name)]

    def scene(snrs):
        snr = draw.choice(snrs)
        return (None if snr is None else next(noises), snr, next(rooms))

    def two_lists():
        return dict.fromkeys(draw.sample(lists, 2))

    sweep = [-5, 0, 0, 5, 5, 10, 10, 15, 15, 20, 20, 30, None]
    scenes, singles, sentences, digits = COUNTS[side]
    groups = []
    for _ in range(scenes):
        place, chosen = scene([0, 5, 10, 15, 20]), two_lists()
        groups += [[(name, (*place, f)) for f in FRONT_ENDS] for name in chosen]
    for _ in range(singles):
        condition = (*scene(sweep), next(front_ends))
        groups += [[(name, condition)] for name in two_lists()]
    groups += [[(next(dictation), (*scene(sweep[2:]), next(front_ends)))] for _ in range(sentences)]
    groups += [[("digits", (*scene(sweep), next(front_ends)))] for _ in range(digits)]
    groups += [[(name, (None, None, None, "none"))] for name in {*names, tasks.GENERAL}]
    return sorted(([Point(side, n, Condition(*c)) for n, c in g] for g in groups), key=str)


def _narrow_points(side: str) -> list[Point]:
    draw, noises = random.Random(side), corpus.SPLIT["noises"][side]
    snrs = [0, 5, 10, 15, 20] + [0, 5, 10, 25] * (side == "fit")
    return [Point(side, name, Condition()) for name in tasks.NARROW] + [
        Point(
            side,
            name,
            Condition(draw.choice(noises), snr, None, draw.choice(FRONT_ENDS[:4] + ["none"] * 3)),
        )
        for name in tasks.NARROW
        for snr in snrs
    ]


def points() -> list[Point]:
    """Return all points, shuffled, with those of the narrow tasks last."""
    groups = [group for side in corpus.SIDES for group in _side_points(side)]
    random.Random(0).shuffle(groups)
    groups += [[point] for side in corpus.SIDES for point in _narrow_points(side)]
    return list(dict.fromkeys(point for group in groups for point in group))
