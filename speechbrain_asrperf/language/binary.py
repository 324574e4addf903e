"""Language models that answer queries but cannot list their n-grams: KenLM and Sphinx binaries."""

import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
lazy import asrperf_kenlm as kenlm
lazy import pocketsphinx

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.arpa import LN_10, LOG_ZERO, fold_vocabulary
from speechbrain_asrperf.language.ngram import Sentences
from speechbrain_asrperf.language.text import END, START, UNKNOWN

_MOST_LOG10 = 3.0  # Back-off weights can lift a model that is not normalised above 0.


class BinaryModel(ABC):
    """A model that is asked about one history at a time."""

    def __init__(self, path: Path, order: int, spellings: Iterable[str], keep_case: bool) -> None:
        self.path = path
        self.order = order
        self.spellings = list(spellings)
        self.words = fold_vocabulary(path, self.spellings, keep_case)
        self.index = {word: number for number, word in enumerate(self.words)}

    @abstractmethod
    def _query(self, history: list[str], words: list[str]) -> Iterable[float]:
        """Return the log10 probability of each of `words`, all in the file's own spelling."""

    def after(self, history: Sequence[str], numbers: Iterable[int]) -> np.ndarray:
        """Return the log-probabilities of the numbered words after `history`."""
        known = [self.spellings[self.index[w]] if w in self.index else UNKNOWN for w in history]
        scores = self._query(known, [self.spellings[n] for n in numbers])
        return self._natural(np.fromiter(scores, float))

    def _natural(self, scores: np.ndarray) -> np.ndarray:
        if not (scores < _MOST_LOG10).all():
            raise InputError(f"{self.path} is damaged: it holds a probability far above 1")
        return (LN_10 * scores).clip(min=LOG_ZERO)

    def score(self, grams: np.ndarray) -> np.ndarray:
        """Return log p(last word | the words before it) for each row. −1 stands for no word."""
        order = np.lexsort(grams.T[::-1])
        histories, words = grams[order, :-1], grams[order, -1].tolist()
        firsts = np.flatnonzero(np.append(True, np.diff(histories, axis=0).any(1))).tolist()
        scores: list[float] = []
        for first, last, history in zip(
            firsts, [*firsts[1:], None], histories[firsts].tolist(), strict=True
        ):
            known = [self.spellings[n] for n in takewhile((0).__le__, history[::-1])]
            scores += self._query(known[::-1], [self.spellings[n] for n in words[first:last]])
        return self._natural(np.array(scores))[order.argsort()]

    def histories(self, sentences: Sentences) -> list[tuple[str, ...]]:
        """Return the history of each word and each sentence end."""
        return [
            marked[max(0, end - self.order + 1) : end]
            for sentence in sentences
            for marked in [(START, *sentence)]
            for end in range(1, len(marked) + 1)
        ]

    def log_probs(self, sentences: Sentences) -> np.ndarray:
        """Return the log-probability of each word and sentence end; arbitrary for unknown words."""
        numbers = [self.index.get(word, 0) for sentence in sentences for word in (*sentence, END)]
        pairs = zip(self.histories(sentences), numbers, strict=True)
        return np.concatenate([self.after(history, [number]) for history, number in pairs])


class KenlmModel(BinaryModel):
    """A file made by KenLM's ``build_binary``."""

    MAGIC = b"mmap lm "
    _HAS_WORDS_AT, _WORD_COUNT_AT = 100, 108

    def __init__(self, path: Path, keep_case: bool = False) -> None:
        config = kenlm.Config()
        config.show_progress = False
        config.load_method = kenlm.LoadMethod.LAZY
        try:
            self._model = kenlm.Model(str(path), config)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"KenLM cannot load {path}: it is damaged, or its order is above the MAX_ORDER "
                f"(by default 6) set at installation. {' '.join(str(error).split())}"
            ) from error
        self._states = kenlm.State(), kenlm.State()
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = data.rfind(UNKNOWN.encode() + b"\0") if data[self._HAS_WORDS_AT] else -1
            if start < 0:
                raise InputError(
                    f"{path} does not list its words. Give the ARPA file, or rebuild it without -v."
                )
            words = data[start:].split(b"\0")[:-1]
            count = int.from_bytes(data[self._WORD_COUNT_AT : self._WORD_COUNT_AT + 8], "little")
        if len(words) < count or not all(word in self._model for word in words[1:]):
            raise InputError(f"{path} is damaged: its list of words is not whole. Copy it again.")
        spellings = [word.decode(errors="replace") for word in words]
        super().__init__(path, self._model.order, spellings, keep_case)

    def _query(self, history: list[str], words: list[str]) -> Iterable[float]:
        state, spare = self._states
        self._model.NullContextWrite(state)
        for word in history:
            self._model.BaseScore(state, word, spare)
            state, spare = spare, state
        score = self._model.BaseScore
        return [score(state, word, spare) for word in words]


class SphinxModel(BinaryModel):
    """A Sphinx trie file, such as pocketsphinx's general English model."""

    MAGIC = b"Trie Language Model"
    _LOG10_OF_UNIT = np.log10(1.0001)

    def __init__(self, path: Path, keep_case: bool = False) -> None:
        data = path.read_bytes()
        order = int.from_bytes(data[len(self.MAGIC) :][:1])
        count = int.from_bytes(data[len(self.MAGIC) + 1 :][:4], "little")
        # The file ends with the size in bytes of its words, then the words, each ended by NUL.
        words = data.rsplit(b"\0", count)[1:-1]
        end = len(data) - sum(map(len, words)) - len(words) - 1
        damaged = InputError(f"{path} is a damaged Sphinx language model")
        for start in range(end - 1, max(end - 256, 4), -1):
            if int.from_bytes(data[start - 4 : start], "little") == len(data) - start:
                break
        else:
            raise damaged
        pocketsphinx.set_loglevel("FATAL")
        try:
            self._model = pocketsphinx.NGramModel.readfile(str(path))
        except ValueError as error:
            raise damaged from error
        spellings = [word.decode(errors="replace") for word in (data[start:end], *words)]
        super().__init__(path, order, spellings, keep_case)

    def _query(self, history: list[str], words: list[str]) -> Iterable[float]:
        recent_first = history[::-1]
        if UNKNOWN in recent_first:
            del recent_first[recent_first.index(UNKNOWN) :]
        return [self._LOG10_OF_UNIT * self._model.prob([word, *recent_first]) for word in words]
