"""The language models that are compared. Each side has its own texts and its own settings."""

import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks import corpus, tasks
from recipes.corpus import build_model, commonest
from speechbrain_asrperf.audio.manifest import Recording

SHARED_SIZE = 7000
DRAWN, DRAWS, FRESH_DRAWS = "drawn", 24, 36
FRESH = "fresh"
"""A third side: speech that neither other side decodes, and models that may lack its words."""
PRUNED = "-pft=0,3,5,5"
UNPRUNED = "-ps=no"


@dataclass(frozen=True)
class Design:
    """How a model is built.

    Attributes
    ----------
    domain
        One of the side's texts, ``all``, or ``leaked``: all, with pieces of the transcripts.
    every
        One sentence in so many is used.
    smoothing
        Options of IRSTLM: Witten-Bell (wb), improved Kneser-Ney (ikn), or discounting (sb).
    size
        Of its own vocabulary. None is the one that the side's models share.
    """

    domain: str
    every: int
    order: int
    smoothing: str
    size: int | None = None


DESIGNS = {
    "fit": {
        "all-discounted": Design("all", 1, 3, "-lm=sb"),
        "novels-overconfident": Design("novels", 1, 3, f"-lm=sb -beta=0.1 {UNPRUNED}"),
        "meetings-wb": Design("meetings", 1, 3, "-lm=wb"),
        "all-2k": Design("all", 1, 3, "-lm=sb", 2000),
        "novels-wb": Design("novels", 1, 3, "-lm=wb -bo=yes"),
        "novels-unigram": Design("novels", 1, 1, "-lm=wb"),
        "novels-tenth": Design("novels", 10, 3, "-lm=ikn"),
        "speeches-kn": Design("state_of_the_union", 1, 3, "-lm=ikn"),
        "all-pruned": Design("all", 1, 4, f"-lm=wb {PRUNED}"),
        "speeches-overconfident": Design("state_of_the_union", 2, 2, "-lm=sb -beta=0.2"),
        "all-thirtieth": Design("all", 30, 2, "-lm=wb"),
        "all-20k": Design("all", 1, 2, "-lm=ikn", 20_000),
        "novels-4k": Design("novels", 3, 3, "-lm=wb", 4000),
        "meetings-5k": Design("meetings", 1, 2, "-lm=sb", 5000),
        "novels-1k": Design("novels", 1, 2, "-lm=wb", 1000),
        "leaked-12k": Design("leaked", 4, 3, "-lm=wb", 12_000),
    },
    "test": {
        "all-wb": Design("all", 1, 3, "-lm=wb"),
        "novels-overconfident": Design("novels", 1, 2, "-lm=sb -beta=0.15"),
        "wikipedia-kn": Design("wikipedia", 1, 3, "-lm=ikn"),
        "all-3k": Design("all", 1, 3, "-lm=wb", 3000),
        "novels-kn": Design("novels", 1, 4, f"-lm=ikn {UNPRUNED}"),
        "all-unigram": Design("all", 1, 1, "-lm=wb"),
        "novels-twentieth": Design("novels", 20, 2, "-lm=ikn"),
        "queries-wb": Design("assistant_queries", 1, 3, "-lm=wb -bo=yes"),
        "novels-pruned": Design("novels", 1, 3, f"-lm=wb {PRUNED}"),
        "all-overconfident": Design("all", 5, 3, f"-lm=sb -beta=0.05 {UNPRUNED}"),
        "wikipedia-fifth": Design("wikipedia", 5, 2, "-lm=wb"),
        "all-25k": Design("all", 1, 3, "-lm=ikn", 25_000),
        "novels-6k": Design("novels", 1, 2, "-lm=wb", 6000),
        "wikipedia-15k": Design("wikipedia", 1, 2, "-lm=sb", 15_000),
        "novels-1500": Design("novels", 2, 3, "-lm=sb", 1500),
        "leaked-10k": Design("leaked", 2, 2, "-lm=sb", 10_000),
    },
}


def drawn(side: str, *like: str) -> dict[str, Design]:
    """Return more designs, with settings drawn at random. Every third has its own vocabulary."""
    draw, designs = random.Random(side), {}
    domains = sorted({design.domain for x in like for design in DESIGNS[x].values()} - {"leaked"})
    for number in range(FRESH_DRAWS if side == FRESH else DRAWS):
        method = draw.choice(["wb", "wb -bo=yes", "ikn", "sb", "sb -beta=0.3"])
        method = "wb" if side != "fit" and number == 2 else method  # Kneser-Ney fails on its text.
        designs[f"{DRAWN}-{number}"] = Design(
            draw.choice([*domains, "all", "novels"]),
            draw.choice([1, 1, 2, 4, 8, 16]),
            draw.choice([2, 3, 3, 4]),
            f"-lm={method} {draw.choice(['', UNPRUNED, PRUNED])}".strip(),
            None if number % 3 else 100 * round(20 * 12 ** draw.random()),
        )
    return designs


for each_side in corpus.SIDES:
    DESIGNS[each_side] |= drawn(each_side, each_side)
DESIGNS[FRESH] = drawn(FRESH, *corpus.SIDES)


def speech(side: str) -> list[Recording]:
    """Return what is decoded with every model of a side."""
    if side == FRESH:
        sets = "librispeech_test_other", "cmu_arctic"
        return [recording for each in corpus.SIDES for recording in corpus.speech(each, *sets)]
    return corpus.speech(side, "librispeech_test_clean")


def transcripts(side: str) -> list[str]:
    return [recording.text for recording in speech(side)]


def text(side: str, domain: str) -> list[list[str]]:
    texts = corpus.SPLIT["texts"]
    names = texts["fit"] + texts["test"] if side == FRESH else texts[side]
    chosen = [name for name in names if domain == "all" or name.startswith(domain)]
    return [words for name in chosen for words in corpus.sentences(name)]


@cache
def shared_vocabulary(side: str) -> list[str]:
    """Return the commonest words and, except on the fresh side, those that are spoken."""
    lines = [] if side == FRESH else transcripts(side)
    said = [word for line in lines for word in line.split() if word in tasks.lexicon()]
    return list(dict.fromkeys(commonest(text(side, "all"), SHARED_SIZE, tasks.lexicon()) + said))


def path_of(side: str, name: str) -> Path:
    return corpus.WORK / "ranked" / f"{side}-{name}.arpa"


def model(side: str, name: str) -> Path:
    """Return the file of one of `DESIGNS`, and build it if it does not exist."""
    path, design = path_of(side, name), DESIGNS[side][name]
    if path.exists():
        return path
    lines = text(side, design.domain.replace("leaked", "all"))[:: design.every]
    if design.domain == "leaked":
        said = [line.split() for line in transcripts(side)]
        lines += 2 * [words[at : at + 3] for words in said for at in range(0, len(words), 3)]
    own = design.size and commonest(lines, design.size, tasks.lexicon())
    options = f"-n={design.order} {design.smoothing}"
    return build_model(path, lines, own or shared_vocabulary(side), options)
