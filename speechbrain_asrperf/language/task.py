"""A recognition task: what may be said, and a sample of what is said."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
lazy import pocketsphinx

from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.files import DATA, PathLike, opened
from speechbrain_asrperf.language.arpa import read_arpa
from speechbrain_asrperf.language.binary import BinaryModel, KenlmModel, SphinxModel
from speechbrain_asrperf.language.ngram import BackoffModel, Sentences
from speechbrain_asrperf.language.text import END, UNKNOWN, TextSource, Tokeniser, read_sentences
from speechbrain_asrperf.language.word_list import read_word_list

LanguageModel = BackoffModel | BinaryModel


class UnknownText(InputError):
    """No word of a text is known to its language model or list."""


def read_language_model(path: PathLike, keep_case: bool = False) -> LanguageModel:
    """Read an ARPA file (gzipped or not), a KenLM binary or a Sphinx binary."""
    with opened(path) as stream:
        start = stream.read(32)
    for kind in (KenlmModel, SphinxModel):
        if start.startswith(kind.MAGIC):
            if Path(path).suffix == ".gz":
                raise InputError(f"{path} is a compressed binary model. Unpack it with gunzip.")
            return kind(Path(path), keep_case)
    return read_arpa(path, keep_case)


@dataclass(frozen=True)
class Task:
    """A language model and the sentences that it is judged on.

    A word list is a unigram model whose words are the entries. Each of its sentences is then one
    entry, and has no end token.

    The arrays have one element for each word and each sentence end, in order.
    """

    model: LanguageModel
    sentences: Sentences
    counts: Sequence[float]
    """How often each sentence is said."""
    isolated: bool

    @classmethod
    def from_list(cls, entries: dict[str, float], said: Sentences | None = None) -> Task:
        """Make the task of a word list. Without `said`, entries are said as often as expected."""
        counts: dict = entries if said is None else Counter(" ".join(words) for words in said)
        sentences = [[entry] for entry in counts]
        return cls(BackoffModel.unigram(entries), sentences, list(counts.values()), isolated=True)

    @classmethod
    def from_model(cls, model: LanguageModel, sentences: Sentences) -> Task:
        """Make the task of dictating `sentences`."""
        return cls(model, sentences, [1.0] * len(sentences), isolated=False)

    @cached_property
    def tokens(self) -> list[str]:
        return [token for sentence in self.sentences for token in (*sentence, END)]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each token's number in the model's vocabulary, or −1 if it is unknown."""
        index = self.model.index
        return np.array([-1 if token == UNKNOWN else index.get(token, -1) for token in self.tokens])

    @cached_property
    def is_word(self) -> np.ndarray:
        return np.array([token != END for token in self.tokens])

    @cached_property
    def weights(self) -> np.ndarray:
        return np.repeat(self.counts, [len(sentence) + 1 for sentence in self.sentences])

    @cached_property
    def log_probs(self) -> np.ndarray:
        """Each token's log-probability; NaN if it is unknown."""
        return np.where(self.numbers >= 0, self.model.log_probs(self.sentences), np.nan)

    def share(self, chosen: np.ndarray) -> float:
        """Return the percentage of the words said that the mask `chosen` marks."""
        return 100 * float(np.average(chosen[self.is_word], weights=self.weights[self.is_word]))

    @property
    def oov_rate(self) -> float:
        """The percentage of the words said that the model lacks."""
        return self.share(self.numbers < 0)

    @property
    def word_weights(self) -> np.ndarray:
        """How much each of the model's words is said."""
        known = self.is_word & (self.numbers >= 0)
        return np.bincount(self.numbers[known], self.weights[known], len(self.model.words))

    @property
    def concentration(self) -> float:
        """The chance that two of the known words said, drawn at random, are the same."""
        said = self.word_weights
        return float(np.square(said / said.sum()).sum())

    def report_unknown_words(self) -> None:
        """Name the commonest unknown words, and the likely cause if they are most of the text."""
        unknown = Counter(
            self.tokens[at] for at in np.flatnonzero(self.is_word & (self.numbers < 0))
        )
        if not unknown:
            return
        holder = "list" if self.isolated else "language model"
        message = (
            f"{self.oov_rate:.3g}% of the text is unknown to the {holder}: "
            f"{listing([word for word, _ in unknown.most_common()])}."
        )
        if self.oov_rate > 50:
            message += f" {self._likely_cause(unknown)}"
        if self.oov_rate == 100:
            raise UnknownText(message)
        note(f"{message} Unknown words are left out of perplexities, and count as errors.")

    def _likely_cause(self, unknown: Counter[str]) -> str:
        words = self.model.words
        lower = {word.lower() for word in words}
        if 2 * sum(word.lower() in lower for word in unknown) > len(unknown):
            return "The two differ in case: drop --keep-case."
        if self.isolated:
            return "With --words, each line of the text must be one entry of the list."
        pieces = sum(word.startswith(("▁", "##")) or word.endswith("@@") for word in words)
        if 10 * pieces > len(words) or 2 * sum(len(word) == 1 for word in words) > len(words):
            return "The model's units seem to be letters or word pieces, but the text is in words."
        return "Are they in the same language and script?"


def read_task(
    words: TextSource | None,
    lm: PathLike | None,
    text: TextSource | None,
    keep_case: bool = False,
    lexicon: Container[str] = (),
) -> Task:
    """Read a list of `words`, or the model `lm`, with the `text` that is said."""
    if words is not None and lm is not None:
        raise InputError("a task is a list or a language model. Pass --words or --lm, not both.")
    if words is not None:
        tokenise = Tokeniser(lexicon, keep_case=keep_case)
        said = None if text is None else read_sentences(text, tokenise)
        task = Task.from_list(read_word_list(words, tokenise), said)
    elif lm is None or text is None:
        raise InputError("a language model needs a sample of what will be said. Pass --text.")
    else:
        model = read_language_model(lm, keep_case)
        task = Task.from_model(
            model, read_sentences(text, Tokeniser(model.index, keep_case=keep_case))
        )
    task.report_unknown_words()
    return task


def general_english() -> tuple[Path, Path]:
    """Return pocketsphinx's language model, and the built-in sample of text."""
    return Path(pocketsphinx.get_model_path("en-us/en-us.lm.bin")), DATA / "english.txt"
