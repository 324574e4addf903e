"""How words are written in a recogniser's units: by a lexicon, in letters, or in word pieces."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pocketsphinx
lazy import sentencepiece

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.lexicon import (
    Lexicon,
    PlainLexicon,
    Pronunciation,
    is_arpabet,
    read_lexicon,
)
from speechbrain_asrperf.language.text import fold

KINDS = ("phones", "letters", "pieces")
WORD_START = "▁"
_SPACES = (" ", "|", "_", "<space>", WORD_START)


@dataclass(frozen=True)
class Units:
    """A recogniser's symbols. All fields are JSON-like, so that a phone model can carry them.

    Attributes
    ----------
    kind
        One of `KINDS`.
    tokenizer
        For word pieces, the SentencePiece model in Base64.
    entries
        The model's own lexicon, if it has one.
    """

    symbols: Sequence[str]
    kind: str
    tokenizer: str | None = None
    entries: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)

    @classmethod
    def from_labels(cls, symbols: Sequence[str], kind: str | None = None) -> Units:
        """Tell letters from phones, unless `kind` says."""
        if kind not in (None, *KINDS[:2]):
            raise InputError(f"unit_type must be 'phones' or 'letters', not {kind!r}")
        written = _written(symbols)
        ipa = any("\u0250" <= char <= "\u02ff" for char in "".join(written))
        # Cased letters come with a space. Without one, two cases suggest SAMPA.
        sampa = not set(symbols) & set(_SPACES) and len({*map(str.lower, written)}) < len(written)
        letters = all(len(symbol) == 1 for symbol in written) and not ipa and not sampa
        return cls(symbols, kind or ("letters" if letters else "phones"))

    @cached_property
    def look_english(self) -> bool:
        """Whether the symbols are ARPAbet, or write just the English alphabet."""
        if self.kind == "phones":
            return is_arpabet(self.symbols)
        letters = {char for char in "".join(_written(self.symbols)).lower() if char.isalpha()}
        return len(letters) > 20 and "".join(letters).isascii()

    @cached_property
    def separator(self) -> Pronunciation:
        """The symbols between two words."""
        spaces = [space for space in _SPACES if space in self.symbols]
        return tuple(spaces[:1]) if self.kind == "letters" else ()

    def lexicon(
        self, english: bool, keep_case: bool = False, added: PathLike | None = None
    ) -> Lexicon:
        """Return the model's own pronunciations, with those of the file `added` in their place.

        An English model in ARPAbet that has none gets pocketsphinx's dictionary.
        """
        entries: dict[str, list[Pronunciation]] = {}
        for word, variants in self.entries.items():
            entries.setdefault(fold(word, keep_case), []).extend(map(tuple, variants))
        if added is not None:
            entries |= read_lexicon(added, self.symbols, keep_case)
        if english and not self.entries and self.kind == "phones" and self.look_english:
            path = pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")
            return Lexicon(PlainLexicon(path, self.symbols)).extended(entries)
        if self.kind == "phones":
            return Lexicon(entries)
        encode: Any = tuple
        if self.tokenizer:
            pieces = sentencepiece.SentencePieceProcessor(
                model_proto=base64.b64decode(self.tokenizer)
            )
            encode = partial(pieces.encode, out_type=str)
        return Lexicon(entries, partial(_spell, encode, {*self.symbols}), self.separator)

    def letters_of(self, piece: str) -> Pronunciation | None:
        """Return a word piece as single-letter pieces, if the model has them all."""
        letters = list(piece)
        if piece[0] == WORD_START and piece[:2] in self.symbols:
            letters[:2] = [piece[:2]]
        usable = piece in _written([piece]) and len(letters) > 1
        return tuple(letters) if usable and all(x in self.symbols for x in letters) else None

    def text_of(self, symbols: Sequence[str]) -> str:
        """Join decoded letters or pieces into words."""
        spaced = (" " if symbol in self.separator else symbol for symbol in symbols)
        return "".join(_written(spaced, spaces=True)).replace(WORD_START, " ").strip()


def _written(symbols: Any, spaces: bool = False) -> list[str]:
    """Return the symbols that stand for writing or sound, as against ``<blank>`` or ``[PAD]``."""
    return [
        symbol
        for symbol in symbols
        if not (len(symbol) > 2 and symbol[0] + symbol[-1] in ("<>", "[]"))
        and (spaces or symbol not in _SPACES)
    ]


def _spell(encode: Any, symbols: Collection[str], word: str) -> Pronunciation | None:
    """Write a word in whichever case the model's symbols have."""
    for spelling in (word, word.upper(), word.lower()):
        units = tuple(encode(spelling))
        if all(unit in symbols for unit in units):
            return units
    return None
