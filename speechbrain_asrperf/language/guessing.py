"""Guessed English pronunciations, from the letter-to-sound model of the ``g2p`` extra."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from importlib.util import find_spec

lazy from gruut.g2p import GraphemesToPhonemes
lazy from gruut_lang_en import get_lang_dir

from speechbrain_asrperf.language.lexicon import Pronunciation, phone_spellings

_IPA = "aɪ aʊ d͡ʒ eɪ h i j oʊ t͡ʃ u æ ð ŋ ɑ ɔ ɔɪ ə ɚ ɛ ɡ ɪ ɹ ʃ ʊ ʌ ʒ θ"
_ARPABET = "AY AW JH EY HH IY Y OW CH UW AE DH NG AA AO OY AH ER EH G IH R SH UH AH ZH TH"
_IN_ARPABET = dict(zip(_IPA.split(), _ARPABET.split(), strict=True))


def can_guess() -> bool:
    """Whether the extra is installed."""
    return find_spec("gruut") is not None


def guess(words: Iterable[str], phones: Collection[str]) -> dict[str, Pronunciation]:
    """Return a guess, in the ARPAbet `phones`, for each word that is written in Latin letters.

    The model drops digits and symbols without a word, so a word that has any gets no guess.
    """
    model, spellings = (
        GraphemesToPhonemes(get_lang_dir() / "g2p" / "model.crf"),
        phone_spellings(phones),
    )
    guesses = {}
    for word in words:
        letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.lower()))
        if re.fullmatch("[a-z']+", letters):
            sounds = [sound.strip("ˈˌ") for sound in model(letters)]
            named = [_IN_ARPABET.get(sound, sound.upper()) for sound in sounds if sound != "_"]
            if named and all(name in spellings for name in named):
                guesses[word] = tuple(spellings[name] for name in named)
    return guesses
