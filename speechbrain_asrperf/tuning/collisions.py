"""How the sounds of a list's entries collide."""

from dataclasses import dataclass
from itertools import groupby, product

from rapidfuzz.distance import Levenshtein

from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.language.lexicon import Pronunciation

MOST_INSIDE = 10


@dataclass(frozen=True)
class Containment:
    """All the sounds of the entry `inner` occur, in a row, in the longer entry `outer`."""

    inner: str
    outer: str


def differing_phones(spoken: list[Pronunciation], heard: list[Pronunciation]) -> list[list[str]]:
    """Return each stretch in which two words' closest pronunciations differ: spoken, then heard.

    >>> differing_phones([("F", "IH", "F", "T", "IY")], [("S", "IH", "F", "T", "IY", "N")])
    [['F', 'S'], ['', 'N']]
    """
    a, b = min(product(spoken, heard), key=lambda pair: Levenshtein.distance(*pair))
    runs = groupby(Levenshtein.opcodes(a, b).as_list(), key=lambda step: step[0] == "equal")
    stretches = [list(steps) for equal, steps in runs if not equal]
    return [
        [" ".join(a[steps[0][1] : steps[-1][2]]), " ".join(b[steps[0][3] : steps[-1][4]])]
        for steps in stretches
    ]


def containments(vocabulary: Vocabulary) -> list[Containment]:
    """Find the longest entries that lie inside each entry, the longest of all first."""
    owners: dict[Pronunciation, list[str]] = {}
    for word, variants in zip(vocabulary.words, vocabulary.variants, strict=True):
        for variant in variants:
            owners.setdefault(variant, []).append(word)
    beginnings = {variant[:end] for variant in owners for end in range(1, len(variant) + 1)}
    found = []
    for outer, variants in zip(vocabulary.words, vocabulary.variants, strict=True):
        lengths: dict[str, int] = {}
        for variant in variants:
            for start in range(len(variant)):
                for end in range(start + 1, len(variant) + bool(start)):
                    if (piece := variant[start:end]) not in beginnings:
                        break
                    lengths |= dict.fromkeys(owners.get(piece, ())[:MOST_INSIDE], len(piece))
        lengths.pop(outer, None)
        longest = sorted(lengths, key=lambda inner: -lengths[inner])[:MOST_INSIDE]
        found += [(lengths[inner], Containment(inner, outer)) for inner in longest]
    return [containment for _, containment in sorted(found, key=lambda pair: -pair[0])]
