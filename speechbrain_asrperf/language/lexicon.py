"""Pronunciations: reading lexicon files, and pronouncing words and phrases."""

import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from speechbrain_asrperf.errors import InputError, listing
from speechbrain_asrperf.files import PathLike, read_text
from speechbrain_asrperf.language.text import fold

Pronunciation = tuple[str, ...]
MAX_PHRASE_VARIANTS = 8
_VOWELS = "AA AE AH AO AW AX AXR AY EH ER EY IH IX IY OW OY UH UW"
_CONSONANTS = "B CH D DH DX EL EM EN F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ARPABET = frozenset(_VOWELS.split() + _CONSONANTS.split())
SILENCES = frozenset({"sil", "sp", "spn", "nsn", "<sil>", "+spn+", "+nsn+"})

_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"^\s*(;;;|#).*|\s#.*")
_NUMBER = re.compile(r"\d+(\.\d*)?([eE][-+]?\d+)?")


def is_arpabet(phones: Iterable[str]) -> bool:
    """Whether an inventory is ARPAbet, in any case and with or without stress marks."""
    speech = {_bare(phone) for phone in phones if phone.lower() not in SILENCES}
    # Single letters are ARPAbet consonants too, so the vowels have to decide.
    return len(speech & {"AA", "AE", "AH", "EH", "IH", "IY"}) >= 3 and (
        len(speech & ARPABET) >= 0.8 * len(speech)
    )


def is_vowel(phone: str) -> bool:
    """Whether it is a vowel of ARPAbet."""
    return _bare(phone) in _VOWELS.split()


def _bare(phone: str) -> str:
    return phone.upper().rstrip("012")


def phone_spellings(phones: Collection[str]) -> dict[str, str]:
    """Map the ways to write a phone to the phone. Only ARPAbet ignores case and stress."""
    loose = {
        case(phone) + stress: phone
        for phone in (phones if is_arpabet(phones) else ())
        for case in (str.upper, str.lower)
        for stress in ("", "0", "1", "2")
    }
    return loose | {phone: phone for phone in phones}


def read_lexicon(
    path: PathLike, phones: Collection[str], keep_case: bool = False, strict: bool = True
) -> dict[str, list[Pronunciation]]:
    """Read a CMUdict, Sphinx, Kaldi, HTK or Montreal Forced Aligner lexicon.

    Probability columns, and entries for silence and noise, are passed over. So are entries with
    other phones than `phones`, unless `strict`.
    """
    symbols = phone_spellings(phones)
    entries: dict[str, list[Pronunciation]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if "#" in line or ";" in line:
            line = _COMMENT.sub("", line)
        if not (fields := line.split()):
            continue
        word, *fields = fields
        if word[-1] == ")":
            word = _VARIANT_NUMBER.sub("", word)
        while fields and fields[0] not in symbols and _is_annotation(fields[0]):
            del fields[0]
        if not fields:
            raise InputError(f"{path}:{number}: {word!r} has no phones")
        while fields and fields[-1].lower() in SILENCES:
            del fields[-1]
        try:
            pronunciation = tuple([symbols[phone] for phone in fields])
        except KeyError as error:
            if not strict:
                continue
            raise InputError(
                f"{path}:{number}: {word!r} uses phone {error.args[0]!r}, which the recogniser "
                f"lacks. Its phones are {listing(phones, 50)}."
            ) from None
        if pronunciation:
            variants = entries.setdefault(fold(word, keep_case), [])
            if pronunciation not in variants:
                variants.append(pronunciation)
    if strict and not entries:
        raise InputError(f"{path}: the lexicon is empty")
    return entries


class PlainLexicon(Mapping[str, list[Pronunciation]]):
    """Pocketsphinx's dictionary, which is known to be tidy. A line is parsed when it is asked for.

    An entry with a phone that is not among `phones` is passed over.
    """

    def __init__(self, path: PathLike, phones: Collection[str]) -> None:
        self._symbols = phone_spellings(phones)
        self._lines = dict(line.split(" ", 1) for line in read_text(path).splitlines())

    def __getitem__(self, word: str) -> list[Pronunciation]:
        variants, line, number = [], None if word.endswith(")") else self._lines.get(word), 1
        while line:
            with suppress(KeyError):
                if (variant := tuple([self._symbols[x] for x in line.split()])) not in variants:
                    variants.append(variant)
            number += 1
            line = self._lines.get(f"{word}({number})")
        if not variants:
            raise KeyError(word)
        return variants

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self._lines)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(self)


def _is_annotation(text: str) -> bool:
    return text[0] + text[-1] == "[]" or _NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Lexicon:
    """The ways to say each word.

    Attributes
    ----------
    entries
        Listed pronunciations, by folded word.
    spell
        Gives the units of a word that is not listed, or None if it cannot be written in them.
    separator
        The units between two words of a phrase, such as a letter model's space.
    guessed
        The words of `entries` whose pronunciations are guesses.
    rewrites
        Units to replace in every pronunciation, such as rare word pieces by their letters.
    """

    entries: Mapping[str, list[Pronunciation]] = field(default_factory=dict)
    spell: Callable[[str], Pronunciation | None] | None = None
    separator: Pronunciation = ()
    rewrites: Mapping[str, Sequence[str]] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()

    def __contains__(self, word: object) -> bool:
        return word in self.entries

    def pronounce(self, entry: str) -> list[Pronunciation]:
        """Return the pronunciations of a word or phrase: none, if any of its words has none."""
        first, *rest = entry.split(" ")
        phrases = self._pronounce_word(first)
        for word in rest:
            # Variants multiply, so those made of the earliest listed ones are kept.
            ranked = sorted(
                (i + j, head + self.separator + tail)
                for i, head in enumerate(phrases)
                for j, tail in enumerate(self._pronounce_word(word))
            )
            phrases = list(dict.fromkeys(phrase for _, phrase in ranked))[:MAX_PHRASE_VARIANTS]
        return phrases

    def extended(self, added: Mapping[str, list[Pronunciation]]) -> Lexicon:
        """Return the lexicon with these entries in place of its own."""
        layers: list = [added, self.entries]
        return replace(self, entries=ChainMap(*layers)) if added else self

    def guesses(self) -> dict[str, str]:
        """Return the phones of each word that was guessed."""
        return {word: " ".join(self.entries[word][0]) for word in self.guessed}

    def missing(self, entries: Iterable[str]) -> list[str]:
        """Return the words of `entries` that cannot be pronounced."""
        words = dict.fromkeys(word for entry in entries for word in entry.split(" "))
        return [word for word in words if not self._pronounce_word(word)]

    def require(self, entries: Iterable[str], hint: str = "") -> None:
        """Raise an error that names all the words of `entries` that cannot be pronounced."""
        if missing := self.missing(entries):
            raise InputError(
                f"no pronunciation for {listing(missing, len(missing))}. "
                f"Spell out digits and symbols, or give pronunciations with --lexicon.{hint}"
            )

    def _pronounce_word(self, word: str) -> list[Pronunciation]:
        variants = self.entries.get(word) or self.entries.get(word.lower()) or []
        if not variants and self.spell and (spelled := self.spell(word)):
            variants = [spelled]
        if not self.rewrites:
            return variants
        return [
            tuple(new for unit in variant for new in self.rewrites.get(unit, [unit]))
            for variant in variants
        ]
