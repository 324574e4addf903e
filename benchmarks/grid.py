"""The sample of conditions and tasks that is decoded."""

import random
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, product

from benchmarks import corpus, deployed, recognisers, tasks
from speechbrain_asrperf.estimation.conditions import Condition, Speech, Trial, simulated_trials
from speechbrain_asrperf.frontends.registry import BUILT_IN

FRONT_ENDS = list(BUILT_IN)
# For each side: scenes heard through every front end, single conditions, dictation and digits.
COUNTS = {"fit": (10, 80, 42, 18), "test": (10, 50, 28, 12)}
DICTATION_SCENES = 77
# For some deployed denoisers and each kind of task: how many scenes are heard through them too.
DEPLOYED_SCENES = {
    recognisers.DEFAULT: {
        ("rnnoise", "dtln"): {"lists": 29, "dictation": 14},
        ("deepfilternet",): {"lists": 18, "dictation": 8},
        deployed.NAMES["test"]: {"lists": 5, "dictation": 4, "digits": 1},
    },
    "whisper": {("rnnoise", "dtln"): {"dictation": 25}, deployed.NAMES["test"]: {"dictation": 8}},
    "wav2vec2": {deployed.NAMES["test"]: {"dictation": 3}},
}


@dataclass(frozen=True)
class Point:
    side: str
    task: str
    condition: Condition
    model: str = recognisers.DEFAULT
    turn: int = 0

    @property
    def shares_speech(self) -> bool:
        """Networks are slow, so their tasks of one kind are spoken in the same recordings."""
        return self.model != recognisers.DEFAULT

    def parts(self) -> list[tasks.Part]:
        return tasks.parts(self.side, self.task, self.shares_speech, self.turn)

    def in_turn(self) -> Point:
        """Choose the share of the speech that is the user's, and so not decoded.

        Some shares are clearer than others by chance, and a calibration on one would learn its
        luck. So where pocketsphinx is fitted, the share goes by the scene.
        """
        c, turns = self.condition, tasks.turns(self.task)
        if self.side != "fit" or self.shares_speech or deployed.among(c.denoiser):
            return self
        scene = str(Condition(c.noise, c.snr, c.room))
        return replace(self, turn=zlib.crc32(scene.encode()) % turns)

    def trial(self, recordings, use: str = "truth") -> Trial:
        """Put `recordings` in this point's condition, with the half of its noise for `use`."""
        c = self.condition
        (trial,) = simulated_trials(
            Speech(recordings),
            {c.noise: corpus.noise(c.noise, use) if c.noise else None},
            [c.snr],
            {c.room: corpus.room(c.room)},
            {c.denoiser: deployed.denoiser(c.denoiser)},
            seed=0,
        )
        return trial


def _endless(draw: random.Random, items: list):
    return cycle(draw.sample(items, len(items)))


def _side_points(side: str) -> list[list[Point]]:
    draw = random.Random(side)
    endless = partial(_endless, draw)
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


def _narrow_points(side: str, names: list[str]) -> list[Point]:
    draw, noises = random.Random(side), corpus.SPLIT["noises"][side]
    snrs = [0, 5, 10, 15, 20] + [0, 5, 10, 25] * (side == "fit")
    return [Point(side, name, Condition()) for name in names] + [
        Point(
            side,
            name,
            Condition(draw.choice(noises), snr, None, draw.choice(FRONT_ENDS[:4] + ["none"] * 3)),
        )
        for name in names
        for snr in snrs
    ]


def _dictation_points() -> list[Point]:
    """Fit dictation to more scenes, since its truth has twice the sampling error of a list's."""
    endless = partial(_endless, random.Random("dictation"))
    noises = endless(corpus.SPLIT["noises"]["fit"])
    snrs = endless([0, 0, 5, 5, 10, 10, 15, 15, 20, 20, 30, 0, 5])
    rooms = endless([*corpus.SPLIT["rooms"]["fit"], "telephone", *[None] * 15])
    front_ends = endless(FRONT_ENDS + ["none"] * 2)
    names = [f"dictation-{x}" for x in ("5k", "known") * 2 + ("20k",)] + tasks.HARD["fit"][-2:]
    return [
        # The other models leave next to nothing at the lower SNRs.
        Point("fit", name, Condition(noise, snr + 10 * (name not in tasks.NARROW), room, front_end))
        for name, noise, snr, room, front_end in islice(
            zip(endless(names), noises, snrs, rooms, front_ends, strict=False), DICTATION_SCENES
        )
    ]


def _network_points(model: str, side: str) -> list[list[Point]]:
    """Sample conditions for a network. In each, it decodes the tasks of one kind."""
    draw = random.Random(f"{model} {side}")
    noises = _endless(draw, corpus.SPLIT["noises"][side])
    rooms = _endless(draw, [*corpus.SPLIT["rooms"][side], "telephone", *[None] * 9])
    front_ends = _endless(draw, FRONT_ENDS[:4] + ["none"] * 2)
    dictation = [f"dictation-{x}" for x in ("open", "5k", "20k", "known")] + tasks.HARD[side][-2:]
    size = {"fit": 1000, "test": 600}[side]
    kinds = {  # Whether clean speech is among them, noisy conditions, tasks, and dB added.
        "wav2vec2": [
            (True, 9, dictation, 0),
            (True, 2, [f"pool-{50 * 2**n}" for n in (0, 2, 4, 6)], 10),
            (False, 2, ["close-30", f"close-{size}", f"far-{size}"], 10),
            (False, 3, ["commands-35", "commands-100", "commands-400"], 10),
            (False, 14 * (side == "fit"), [dictation[n] for n in (0, 1, 3)], 0),
            (False, 10 * (side == "test"), [dictation[n] for n in (0, 1, 3)], 0),
            (False, 5 if side == "fit" else 2, [f"pool-{50 * 2**n}" for n in (0, 3, 6)], 15),
            (False, 5 if side == "fit" else 2, ["commands-35", "commands-400"], 15),
            (False, 14, [dictation[n] for n in (0, 1, 3)], 0),
            (False, 6 * (side == "test"), [tasks.SHORT[n] for n in (5, 7, 13, 15)], 15),
        ],
        "an4": [(True, 20, ["an4-open", "an4-lm"], 5)],
        "whisper": [
            (True, 31, ["dictation-open"], 0),
            (False, 36 if side == "fit" else 56, ["dictation-open"], 0),
        ],
    }[model]
    groups = []
    for clean, count, names, louder in kinds:
        snrs = _endless(draw, [snr + louder for snr in (-5, 0, 0, 5, 5, 10, 15)])
        conditions = [Condition()] * clean + [
            Condition(next(noises), next(snrs), next(rooms), next(front_ends)) for _ in range(count)
        ]
        groups += [[Point(side, name, c, model) for name in names] for c in conditions]
    return groups


def _deployed_points(own: list[Point], side: str) -> list[Point]:
    """Take noisy scenes that have no denoiser. To fit, add one; to test, each in turn."""
    scenes, chosen = defaultdict(lambda: defaultdict(list)), []
    for point in own:
        c, group = point.condition, tasks.group_of(point.task)
        usual = group in tasks.USUAL or point.task in tasks.NARROW
        if point.side == side and c.noise and c.snr >= 0 and c.denoiser == "none" and usual:
            kind = point.task.partition("-")[0] if tasks.is_connected(point.task) else "lists"
            scenes[kind][c, "" if point.shares_speech else point.task].append(point)
    asked = [
        (names, list(scenes[kind].values()), kind, count)
        for names, counts in DEPLOYED_SCENES.get(own[0].model, {}).items()
        for kind, count in counts.items()
        if names[0] in deployed.NAMES[side]
    ]
    for names, found, kind, count in asked:
        if side == "fit":
            pairs = list(product(found, names))
            pairs = random.Random(kind).sample(pairs, min(count, len(pairs)))
        else:
            pairs = product(sorted(found, key=lambda x: bool(x[0].condition.room))[:count], names)
        for scene, name in pairs:
            chosen += [replace(p, condition=replace(p.condition, denoiser=name)) for p in scene[:3]]
    return chosen


def points(model: str) -> list[Point]:
    """Return a recogniser's points. Those of deployed denoisers come last, if they are supplied."""
    own = _own_points(model)
    dictation = _dictation_points() * (model == recognisers.DEFAULT)
    more = [p for side in corpus.SIDES if deployed.MODULE for p in _deployed_points(own, side)]
    return [point.in_turn() for point in dict.fromkeys(own + dictation + more)]


def _own_points(model: str) -> list[Point]:
    """Return the points of the package's front ends, shuffled. Narrow tasks come last."""
    if model != recognisers.DEFAULT:
        groups = [group for side in corpus.SIDES for group in _network_points(model, side)]
        random.Random(0).shuffle(groups)
        return list(dict.fromkeys(point for group in groups for point in group))
    groups = [group for side in corpus.SIDES for group in _side_points(side)]
    random.Random(0).shuffle(groups)
    for names in (tasks.NARROW, tasks.SMALL):
        groups += [_narrow_points(side, names) for side in corpus.SIDES]
    for names in (tasks.GAPPED, tasks.SHORT, tasks.SHORT_FRESH):
        groups.append(_narrow_points("test", names))
    return list(dict.fromkeys(point for group in groups for point in group))
