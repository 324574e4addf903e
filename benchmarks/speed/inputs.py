"""Inputs of chosen sizes, kept in the work folder."""

import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks import corpus, tasks
from speechbrain_asrperf.files import write_text
from speechbrain_asrperf.language.arpa import write_arpa
from speechbrain_asrperf.language.ngram import BackoffModel, Grams

FOLDER = corpus.WORK / "speed"


def lines(name: str, content: Iterable[str]) -> Path:
    write_text(FOLDER / name, "".join(f"{line}\n" for line in content))
    return FOLDER / name


def sounds(count: int) -> dict[str, tuple[str, ...]]:
    """Return random words of the dictionary. Past its size, the rest are compounds of two."""
    entries, draw = tasks.lexicon().entries, random.Random(1)
    words = [word for word in entries if word.isalpha()]
    chosen = {word: entries[word][0] for word in draw.sample(words, min(count, len(words)))}
    short = [word for word in chosen if len(chosen[word]) < 6]
    while len(chosen) < count:
        first, second = draw.sample(short, 2)
        chosen.setdefault(first + second, chosen[first] + chosen[second])
    return chosen


def word_list(count: int) -> Path:
    return lines(f"{count}-words.txt", sounds(count))


def lexicon(count: int) -> Path:
    return lines(f"{count}.dict", (" ".join([w, *phones]) for w, phones in sounds(count).items()))


def text(tokens: int) -> Path:
    """Return the start of the fitting side's novels, which no test model has seen."""
    name = next(name for name in corpus.SPLIT["texts"]["fit"] if name.startswith("novels"))
    sentences = corpus.sentences(name)
    count = np.searchsorted(np.cumsum([len(words) for words in sentences]), tokens) + 1
    return lines(f"{tokens}-tokens.txt", map(" ".join, sentences[:count]))


def five_gram(size: int, grams: int) -> tuple[Path, Path]:
    """Return a model of over so many n-grams, from words drawn by Zipf's law, and 10,000 more."""
    words, generator = ["<s>", "</s>", *sounds(size)], np.random.default_rng(0)
    shares = 1 / np.arange(1, len(words) + 1)
    shares /= shares.sum()
    said = np.array(words[2:])[generator.choice(size, (500, 20), p=shares[2:] / shares[2:].sum())]
    if not (path := FOLDER / f"{size}-{grams}.arpa").exists():
        stream = generator.choice(len(words), int(grams / 3.4), p=shares).astype(np.int32)
        windows = np.lib.stride_tricks.sliding_window_view(stream, 5)
        half = np.log(0.5)
        levels = [Grams(np.arange(len(words))[:, None], np.log(shares), np.full(len(words), half))]
        context = windows[:, 0].astype(np.int64)
        for order in range(2, 6):
            keys, seen = context * len(words) + windows[:, order - 1], np.bincount(context)[context]
            _, first, context, counts = np.unique(keys, True, True, True)
            chances = (counts / seen[first] + shares[windows[first, order - 1]]) / 2
            levels.append(Grams(windows[first, :order], np.log(chances), np.full(len(first), half)))
        assert sum(len(level.words) for level in levels) >= grams
        write_arpa(path, BackoffModel(words, levels))
    return path, lines(f"{size}-said.txt", map(" ".join, said))
