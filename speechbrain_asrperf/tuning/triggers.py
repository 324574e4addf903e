"""The stretches of a text that would set off a keyword.

A detector listens to sound, not to words, so a stretch may start and end inside a word. Edit
distance finds the stretches, and ξ judges them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.confusability.nearest import edit_costs_of
from speechbrain_asrperf.confusability.pairs import log_xi_of_pairs
from speechbrain_asrperf.confusability.solver import Sounds
from speechbrain_asrperf.errors import InputError, listing, note
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import Sentences
from speechbrain_asrperf.progress import progress
from speechbrain_asrperf.simd import compiled

PER_WORDS = 10_000
MAX_CELLS = 2e11
_STRETCHES = 1000  # Of each keyword. Those after them add little.
_BREAK = -1


@dataclass(frozen=True)
class Trigger:
    """Words of the text, how often they are said, and the probability that they set it off."""

    spoken: str
    count: int
    probability: float


@dataclass(frozen=True)
class FalseAccepts:
    """How easily an `entry` is set off.

    Attributes
    ----------
    rate
        The sum of all its triggers' probabilities, in 10,000 words of the text. It ranks entries.
        A real detector's rate also depends on its threshold.
    triggers
        The likeliest first.
    """

    entry: str
    rate: float
    triggers: list[Trigger]


class _Stream:
    """The phones of a text's distinct sentences, each with the number of its word."""

    def __init__(self, sentences: Sentences, lexicon: Lexicon, costs: EditCosts) -> None:
        counts = Counter(map(tuple, sentences))
        self.words = [word for sentence in counts for word in (*sentence, "")]
        self.counts = np.repeat(list(counts.values()), [len(one) + 1 for one in counts])
        variants = {word: lexicon.pronounce(word) for word in dict.fromkeys(self.words) if word}
        sounds = {
            word: costs.topology.numbers(ways[0] + lexicon.separator)
            for word, ways in variants.items()
            if ways
        }
        if len(sounds) < len(variants):
            mute = listing([word for word in variants if word not in sounds])
            if not sounds:
                raise InputError(f"no word of the text has a pronunciation: {mute}")
            note(f"Words of the text that have no pronunciation are passed over: {mute}.")
        spelled = [sounds.get(word, [_BREAK]) for word in self.words]
        self.phones = np.array([phone for word in spelled for phone in word], np.int16)
        self.owners = np.repeat(np.arange(len(spelled)), [len(word) for word in spelled])
        self.said = int(self.counts @ [word in sounds for word in self.words])


def false_accepts(
    model: Sounds, entries: Sequence[str], text: Sentences, lexicon: Lexicon, scale: float, top: int
) -> list[FalseAccepts]:
    """Judge each entry, and keep its `top` triggers.

    A stretch s sets off an entry e with the probability min(1, (ξ(s, e) / ξ(s, s))^scale).
    """
    costs = model if isinstance(model, EditCosts) else edit_costs_of(model)
    stream = _Stream(text, lexicon, costs)
    if len(stream.phones) * sum(len(v) for e in entries for v in lexicon.pronounce(e)) > MAX_CELLS:
        raise InputError(
            f"the phones of the entries times those of the text are over the limit of {MAX_CELLS:g}"
        )
    results = []
    for entry in progress(entries, "Searching the text"):
        variants = lexicon.pronounce(entry)
        distances = np.full(len(stream.phones), np.inf, np.float32)
        starts = np.zeros(len(stream.phones), np.int64)
        for variant in variants:
            keyword = np.array(costs.topology.numbers(variant))
            table = np.ascontiguousarray(costs.substitution[:, keyword])
            _search(
                stream.phones, table, costs.insertion[keyword], costs.deletion, distances, starts
            )
        ends = _best_apart(distances, starts)
        kinds: dict[bytes, list[int]] = {}
        for end in ends[distances[ends].argsort(kind="stable")].tolist():
            kinds.setdefault(stream.phones[starts[end] : end + 1].tobytes(), []).append(end)
            if len(kinds) == _STRETCHES:
                break
        log_ratios = -distances[[ends[0] for ends in kinds.values()]].astype(float)
        if not isinstance(model, EditCosts):
            spoken = [[model.phones[n] for n in np.frombuffer(key, np.int16)] for key in kinds]
            partners = [
                [at, *range(len(kinds), len(kinds) + len(variants))] for at in range(len(kinds))
            ]
            log_xi = log_xi_of_pairs(model, [*spoken, *variants], np.array(partners, np.int32))
            log_ratios = log_xi[:, 1:].max(1) - log_xi[:, 0]
        chances = np.exp(scale * log_ratios.clip(max=0)).tolist()
        results.append(_gathered(entry, stream, starts, list(kinds.values()), chances, top))
    return results


def _gathered(
    entry: str, stream: _Stream, starts: np.ndarray, ends: list, chances: list[float], top: int
) -> FalseAccepts:
    """Name each stretch by the words that it touches."""
    found: dict[str, Trigger] = {}
    total = 0.0
    for chance, alike in sorted(zip(chances, ends, strict=True), reverse=True):
        firsts, lasts = stream.owners[starts[alike]].tolist(), stream.owners[alike].tolist()
        counts: Counter[str] = Counter()
        for first, last, count in zip(firsts, lasts, stream.counts[firsts].tolist(), strict=True):
            counts[" ".join(stream.words[first : last + 1])] += count
        total += chance * counts.total()
        for spoken, count in counts.items():
            found.setdefault(spoken, Trigger(spoken, count, chance))
    triggers = sorted(found.values(), key=lambda x: (-round(x.probability, 5), -x.count))
    return FalseAccepts(entry, PER_WORDS * total / stream.said, triggers[:top])


@compiled
def _search(
    text: np.ndarray,
    substitution: np.ndarray,
    insertion: np.ndarray,
    deletion: np.ndarray,
    distances: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Lower `distances` to that of the best stretch ending at each phone, and note its start."""
    unspoken = np.cumsum(insertion)
    cost, start = unspoken.copy(), np.zeros(len(insertion), np.int64)
    for at, phone in enumerate(text):
        if phone == _BREAK:
            cost[:], start[:] = unspoken, at + 1
            continue
        diagonal, diagonal_start, above, above_start = np.float32(0), at, deletion[phone], at
        for row in range(len(insertion)):
            best, begun = diagonal + substitution[phone, row], diagonal_start
            diagonal, diagonal_start = cost[row], start[row]
            if diagonal + deletion[phone] < best:
                best, begun = diagonal + deletion[phone], diagonal_start
            if above + insertion[row] < best:
                best, begun = above + insertion[row], above_start
            above, above_start = best, begun
            if unspoken[row] < best:  # The next stretch does better to start afresh.
                best, begun = unspoken[row], at + 1
            cost[row], start[row] = best, begun
        if above < distances[at]:
            distances[at], starts[at] = above, above_start


@compiled
def _best_apart(distances: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the ends of the stretches that are left when the better of two that overlap stays."""
    ends, count = np.empty(len(distances), np.int64), 0
    for end, distance in enumerate(distances):
        while count and starts[end] <= ends[count - 1] and distance < distances[ends[count - 1]]:
            count -= 1
        if distance < np.inf and not (count and starts[end] <= ends[count - 1]):
            ends[count], count = end, count + 1
    return ends[:count]
