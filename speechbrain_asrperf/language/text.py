"""Turning text, as people write it, into the words that a recogniser knows."""

import re
import unicodedata
from collections.abc import Container, Iterable
from itertools import groupby
from os import PathLike as OsPathLike

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, read_text

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
TextSource = PathLike | Iterable[str]
"""A file, or its lines."""

_TAG = re.compile(r"</?s>|<sil>|\[[^\[\]]*\]|\{[^{}]*\}", re.IGNORECASE)
_SPELLING = str.maketrans({"’": "'", "‘": "'", "\u200b": None, "\ufeff": None, "\xad": None})


def fold(word: str, keep_case: bool = False) -> str:
    """Return the spelling under which words are matched: NFC, plain apostrophes, lower case.

    >>> fold("Don’t")
    "don't"
    """
    if not word.isascii():
        word = unicodedata.normalize("NFC", word.translate(_SPELLING)) or word
    lower = word.lower()
    return word if keep_case and lower not in (START, END, UNKNOWN) else lower


class Tokeniser:
    """Splits lines into words, dropping punctuation and tags such as ``[noise]``.

    A spelling in one of `vocabularies`, such as ``u.s.`` or ``'em``, keeps its punctuation.

    >>> Tokeniser({"x-ray"})("“Well—an X-ray,” he said. {cough}")
    ['well', 'an', 'x-ray', 'he', 'said']
    """

    def __init__(self, *vocabularies: Container[str], keep_case: bool = False) -> None:
        self._vocabularies = vocabularies
        self._keep_case = keep_case
        self._seen: dict[str, list[str]] = {}

    def __call__(self, line: str) -> list[str]:
        words = []
        for token in line.split():
            if token not in self._seen:
                self._seen[token] = self._split(fold(token, self._keep_case))
            words += self._seen[token]
        return words

    def _split(self, token: str) -> list[str]:
        if token.isalnum():
            return [token]
        if _TAG.fullmatch(token) or not any(char.isalnum() for char in token):
            return []
        for spelling in (token, token.strip('.,;:!?"“”()')):
            if any(spelling in vocabulary for vocabulary in self._vocabularies):
                return [spelling]
        runs = ("".join(run).strip("'") for stop, run in groupby(token, _separates) if not stop)
        return [run for run in runs if run]


def _separates(char: str) -> bool:
    return char != "'" and unicodedata.category(char).startswith("P")


def read_lines(source: TextSource, otherwise: str) -> tuple[str, list[str]]:
    """Return a name for `source` to use in messages (`otherwise` for lines), and its lines."""
    if isinstance(source, str | OsPathLike):
        return str(source), read_text(source).splitlines()
    return otherwise, list(source)


def read_sentences(source: TextSource, tokenise: Tokeniser) -> list[list[str]]:
    """Return the words of each line that has any."""
    name, lines = read_lines(source, "the text")
    sentences = [words for line in lines if (words := tokenise(line))]
    if not sentences:
        raise InputError(f"{name}: the text is empty. Give one sentence a line.")
    return sentences
