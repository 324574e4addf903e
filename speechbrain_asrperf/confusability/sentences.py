"""The errors that whole sentences are expected to have, when words may split, merge and mislead.

SAWER lets one word compete with one word, after the right history. Here any sequence of words
competes for the text's phones, in a lattice, and is weighed by the language model as a sequence.
"""

from typing import NamedTuple

import numpy as np

from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.confusability.stretches import best_matches
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.language.task import LanguageModel, Task
from speechbrain_asrperf.language.text import END, START
from speechbrain_asrperf.simd import compiled


class Weighing(NamedTuple):
    """How the sound of an arc counts. The values were chosen on the fitting side.

    Attributes
    ----------
    sharpness
        The factor on the acoustic scale.
    word_bonus
        In nats.
    head_start
        The nats that a word gains for each phone of a stretch that it does not fit exactly. Real
        sound can favour a wrong word, which only the language model then overrules. Without this,
        flat models look better than they are.
    """

    sharpness: float
    word_bonus: float
    head_start: float


MISHEARD = "misheard_words"
WEIGHINGS = {MISHEARD: Weighing(3.5, 1.8, 0.85), "sentence_errors": Weighing(2.0, 1.0, 0.0)}
"""By the name of the feature. Users' stored calibrations may take the second."""
MOST_WORDS = 4000
_MATCHES, _CREDIT = 24, 2.2  # For each phone; and about the nats that a phone costs in unigrams.
_LONGEST_RIVAL = 32  # Phones. The kernel keeps a row for each.
_EXACT = 0.01  # A cost of zero, after rounding.
_LEAST_ARC, _LEAST_PAIR = 1e-4, 1e-5
_LAST_RESORT = -1e3  # The log-probability of an unknown word, so that there is always a path.


class _Arcs(NamedTuple):
    """Words between two places in the phones, sorted by their start. An unknown word is −1."""

    starts: np.ndarray
    stops: np.ndarray
    words: np.ndarray
    scores: np.ndarray
    own: np.ndarray
    """Whether it is a token of the text."""

    def where(self, chosen: np.ndarray) -> _Arcs:
        return _Arcs(*(x[chosen] for x in self))


def sampled(task: Task) -> Task:
    """Return the task with about `MOST_WORDS` words at most.

    Every model gets the same sentences in the same order. One that splits fewer words, such as
    ``x-ray``, gets a few more after them.
    """
    count = -(-len(task.sentences) * MOST_WORDS // int(task.is_word.sum()))
    chosen = np.random.default_rng(0).permutation(len(task.sentences))[:count]
    return Task.from_model(task.model, [task.sentences[at][:MOST_WORDS] for at in chosen])


def sentence_errors(
    costs: EditCosts,
    task: Task,
    vocabulary: Vocabulary,
    weighing: Weighing,
    scale: float,
    order: int | None = None,
) -> np.ndarray:
    """Return each token's expected errors: the greater of its misses and the wrong words on it.

    Parameters
    ----------
    scale
        The acoustic scale γ of SAWER.
    order
        That of the longest n-grams which the decoder reads.
    """
    model = task.model
    unigrams = _log_probs(model, np.arange(len(model.words))[:, None])
    arcs, tokens = _lattice(costs, task, vocabulary, weighing, scale, unigrams)
    weights = arcs.scores + np.append(unigrams, _LAST_RESORT)[arcs.words]
    guess = _posteriors(arcs.starts, arcs.stops, weights)
    kept = arcs.own | (guess > _LEAST_ARC)
    arcs, guess = arcs.where(kept), guess[kept]

    # In the second pass the arcs are the nodes, from 1, and an edge is one word after another.
    before, after = _pairs(arcs, guess)
    histories = _histories(model, arcs, guess, min(model.order, order or model.order) - 1)
    grams = np.column_stack([histories[before], arcs.words[after]])
    heard = _posteriors(before, after + 1, _log_probs(model, grams) + arcs.scores[after])

    token = tokens[(arcs.starts + arcs.stops - 1) // 2]
    chance, right = np.bincount(after, heard), (arcs.words == task.numbers[token])
    unknown = arcs.words < 0
    hits = np.bincount(token, chance * (right & ~unknown))
    return np.maximum(1 - hits, np.bincount(token, chance * (~right | unknown))) * task.is_word


def _lattice(
    costs: EditCosts,
    task: Task,
    vocabulary: Vocabulary,
    weighing: Weighing,
    scale: float,
    unigrams: np.ndarray,
) -> tuple[_Arcs, np.ndarray]:
    """Return the arcs, and each phone's token. A token without a sound has one phone, of −1."""
    space = vocabulary.lexicon.separator
    said = {
        word: costs.topology.numbers(way + space)
        for word in set(task.tokens)
        for way in vocabulary.pronounce(word)[:1]
    }
    spoken = [said.get(word, [-1]) for word in task.tokens]
    edges = np.cumsum([0, *map(len, spoken)])
    numbers = np.where(task.is_word & [word not in said for word in task.tokens], -1, task.numbers)
    own = edges[:-1], edges[1:], numbers, np.zeros(len(spoken)), np.ones(len(spoken), bool)

    ways = [(number, way) for number, some in enumerate(vocabulary.variants) for way in some]
    ways = [(number, way) for number, way in ways if len(way) <= _LONGEST_RIVAL] or ways[:1]
    words, heard = np.array([number for number, _ in ways]), [way + space for _, way in ways]
    phones = np.concatenate(spoken)
    sharp = weighing.sharpness * scale
    found = best_matches(costs, phones, heard, unigrams[words] / sharp, _CREDIT / sharp, _MATCHES)
    ahead = weighing.head_start * (found.stops - found.starts) * (found.costs > _EXACT)
    scores = ahead - sharp * found.costs
    others = found.starts, found.stops, words[found.words], scores, found.starts < 0
    arcs = _Arcs(*map(np.concatenate, zip(own, others, strict=True)))
    arcs = arcs.where(np.lexsort((-arcs.scores, ~arcs.own, arcs.words, arcs.stops, arcs.starts)))
    differs = np.diff(arcs[:3], prepend=-2).any(0)
    arcs = arcs.where(np.flatnonzero(differs))  # A word's best pronunciation counts.
    tokens = np.repeat(np.arange(len(spoken)), np.diff(edges))
    return arcs._replace(scores=arcs.scores + weighing.word_bonus), tokens


def _pairs(arcs: _Arcs, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the likely pairs of an arc, numbered from 1 or else 0 for none, and one after it."""
    stops, own, chance = np.append(0, arcs.stops), np.append(True, arcs.own), np.append(1, guess)
    first, last = (np.searchsorted(arcs.starts, stops, side) for side in ("left", "right"))
    before = np.repeat(np.arange(len(stops)), last - first)
    after = np.arange(len(before)) + (last - np.cumsum(last - first))[before]
    share = guess / np.bincount(arcs.starts, guess)[arcs.starts].clip(min=1e-300)
    kept = (chance[before] * share[after] > _LEAST_PAIR) | own[before] | arcs.own[after]
    return before[kept], after[kept]


def _histories(model: LanguageModel, arcs: _Arcs, guess: np.ndarray, length: int) -> np.ndarray:
    """Return the words that end with each node: the text's own before it, or else the likeliest."""
    best = np.zeros(arcs.stops[-1] + 1, np.int64)
    ranked = np.lexsort((guess, arcs.own & (arcs.words >= 0)))
    best[arcs.stops[ranked]] = ranked + 1
    opens = np.append(True, arcs.words == model.index.get(END, -2))
    words = np.append(np.where(opens, model.index.get(START, -1), np.append(0, arcs.words)), -1)
    previous = np.append(np.where(opens, -1, np.append(0, best[arcs.starts])), -1)
    histories, nodes = np.empty((len(opens), length), np.int64), np.arange(len(opens))
    for column in reversed(range(length)):
        histories[:, column], nodes = words[nodes], previous[nodes]
    return histories


def _log_probs(model: LanguageModel, grams: np.ndarray) -> np.ndarray:
    return np.where(grams[:, -1] < 0, _LAST_RESORT, model.score(grams))


@compiled
def _posteriors(sources: np.ndarray, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each edge's share of all paths from the first node to the last. `sources` rise."""
    ahead, behind = np.full((2, targets.max() + 1), -1e30)
    ahead[0] = behind[-1] = 0
    for edge in range(len(scores)):
        source, target = sources[edge], targets[edge]
        ahead[target] = np.logaddexp(ahead[target], ahead[source] + scores[edge])
    for edge in range(len(scores) - 1, -1, -1):
        source, target = sources[edge], targets[edge]
        behind[source] = np.logaddexp(behind[source], scores[edge] + behind[target])
    return np.exp(ahead[sources] + scores + behind[targets] - ahead[-1])
