"""Reading lists of words and phrases."""

import re

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.text import TextSource, Tokeniser, read_lines
from speechbrain_asrperf.tables import parse_number

MAX_ENTRIES = 1_000_000
MAX_WORDS_AN_ENTRY = 30
_WEIGHT_AFTER_COMMA = re.compile(r'\D[,;]"?\d[\d.,]*"?$')
_KEYWORD_THRESHOLD = re.compile(r"\s*/[-+.\deE]+/\s*$")


def read_word_list(source: TextSource, tokenise: Tokeniser) -> dict[str, float]:
    """Return each entry, with its words joined by spaces, and its probability.

    A line holds an entry, then optionally a tab and a weight. The weights of a repeated entry add
    up. An entry without any has weight 1, however often it is listed.
    """
    weights: dict[str, float] = {}
    for (entry,), weight in _entries(source, tokenise, alternatives=False):
        weights[entry] = weights.get(entry, 0.0) + weight
    total = sum(weight or 1.0 for weight in weights.values())
    return {entry: (weight or 1.0) / total for entry, weight in weights.items()}


def read_alternatives(source: TextSource, tokenise: Tokeniser) -> list[tuple[list[str], float]]:
    """Read a list whose lines hold a command's wordings, between bars. A weight of 0 is none."""
    return _entries(source, tokenise, alternatives=True)


def _entries(
    source: TextSource, tokenise: Tokeniser, alternatives: bool
) -> list[tuple[list[str], float]]:
    name, lines = read_lines(source, "the word list")
    if len(lines) > MAX_ENTRIES:
        raise InputError(f"{name} has {len(lines):,} lines; the limit is {MAX_ENTRIES:,}")
    entries = []
    for number, line in enumerate(lines, 1):
        text, _, weight_text = _KEYWORD_THRESHOLD.sub("", line).strip().partition("\t")
        parts = [
            words for x in (text.split("|") if alternatives else [text]) if (words := tokenise(x))
        ]
        if not parts or text.startswith("#"):
            continue
        if (longest := max(map(len, parts))) > MAX_WORDS_AN_ENTRY:
            raise InputError(
                f"{name}:{number}: this entry has {longest} words; the limit is "
                f"{MAX_WORDS_AN_ENTRY}. Give one word or phrase a line."
            )
        if _WEIGHT_AFTER_COMMA.search(text):
            raise InputError(
                f"{name}:{number}: a weight goes after a tab, not a comma or semicolon"
            )
        weight = 0.0
        if weight_text := weight_text.strip(' \t"'):
            weight = parse_number(weight_text, f"{name}:{number}: the weight after the tab")
            if weight <= 0:
                raise InputError(f"{name}:{number}: the weight must be positive, not {weight:g}")
        entries.append((list(dict.fromkeys(map(" ".join, parts))), weight))
    if not entries:
        raise InputError(f"{name}: the list is empty. Give one word or phrase a line.")
    return entries
