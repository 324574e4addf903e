"""A task's words as the triphones that pocketsphinx searches: a list's tree, or a loop."""

import math
from collections.abc import Sequence

import numpy as np

from speechbrain_asrperf.acoustics.recogniser import Weights
from speechbrain_asrperf.acoustics.sphinx.beam import FINISH, NO_ENTRY, START, Network
from speechbrain_asrperf.acoustics.sphinx.loop import Loop
from speechbrain_asrperf.acoustics.sphinx.parameters import SCORE_UNIT, Parameters
from speechbrain_asrperf.language.dense import DenseTrigram
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation

_PAUSE_PROBABILITY = 0.005
_LOOP_WEIGHT = 0.8
"""A spliced word is clearer than a real one, so the language model gets less say. The fitting side
chose how much."""
_DEAREST = 4000  # In score units, and far past the beam.
PAUSE = -1
_JUNCTION = -1, PAUSE, 0.0


class Triphones:
    """Every pronunciation of a list's entries, in one row of phones that ends with a `PAUSE`.

    Attributes
    ----------
    spans
        Where each entry's number and pronunciation lie in the row.
    phones, senones
        For each place, the phone's number and its three senones.
    ends
        For each place, None inside a word. At a word's end, the entry that has been said so far.
    """

    def __init__(self, model: Parameters, entries: Sequence[str], lexicon: Lexicon) -> None:
        topology, index = model.topology, {entry: number for number, entry in enumerate(entries)}
        self.spans: dict[tuple[int, Pronunciation], range] = {}
        self.ends: list[int | None] = []
        for number, entry in enumerate(entries):
            words = entry.split(" ")
            for phones in lexicon.pronounce(entry):
                self.spans[number, phones] = range(len(self.ends), len(self.ends) + len(phones))
                for said, length in enumerate(_lengths(words, phones, lexicon), 1):
                    self.ends += [None] * (length - 1)
                    self.ends.append(index.get(" ".join(words[:said]), NO_ENTRY))
        silence = topology.index[str(topology.pause)]
        numbers = topology.numbers(x for _, phones in self.spans for x in phones)
        self.phones = np.array([*numbers, silence])
        left, right = np.roll(self.phones, 1), np.roll(self.phones, -1)
        starts = np.array([*(span.start for span in self.spans.values()), len(numbers)])
        left[starts] = right[starts - 1] = silence
        last = np.array([end is not None for end in (*self.ends, NO_ENTRY)])
        triples = np.stack([self.phones, left, right], 1)
        self.senones = model.definition.senones_of(triples, np.roll(last, 1), last)


def _lengths(words: Sequence[str], phones: Pronunciation, lexicon: Lexicon) -> list[int]:
    """Return how many of a phrase's `phones` belong to each word."""
    if len(words) == 1:
        return [len(phones)]
    splits: dict[int, list[int]] = {0: []}
    for word in words:
        splits = {
            at + len(way): [*lengths, len(way)]
            for at, lengths in splits.items()
            for way in lexicon.pronounce(word)
            if phones[at : at + len(way)] == way
        }
    return splits[len(phones)]


def build_network(
    model: Parameters,
    words: Triphones,
    log_probs: np.ndarray,
    weights: Weights,
    column_of: np.ndarray,
) -> Network:
    """Lay out the entries, which have `log_probs`. `column_of` numbers the senones."""
    word_cost = weights.lm_weight * weights.word_bonus
    pause_cost = weights.lm_weight * math.log(_PAUSE_PROBABILITY)
    priors = (weights.lm_weight * (log_probs - log_probs.max())).tolist()
    nodes: list[tuple[int, int, float]] = []  # Parent, place in `words`, and cost.
    ends: list[tuple[int, int, int]] = []  # Node, exit, and entry.
    junctions = [FINISH] * len(model.stay)  # Whole entries share an exit for each last phone.

    def add(parent: int, place: int, cost: float) -> int:
        nodes.append((parent, place, cost + word_cost * (nodes[parent] is _JUNCTION)))
        return len(nodes) - 1

    def connect(node: int, junction: int, entry: int) -> None:
        ends.append((node, len(junctions), entry))
        junctions.append(junction)

    nodes += [_JUNCTION] * 2
    connect(add(START, PAUSE, pause_cost), START, NO_ENTRY)
    ends.append((add(FINISH, PAUSE, pause_cost), words.phones[PAUSE], NO_ENTRY))
    known: dict[tuple, int] = {}
    senones = [*map(tuple, words.senones.tolist())]
    for (entry, _), span in words.spans.items():
        node = START
        for at in span[:-1]:
            if (key := (node, senones[at], said := words.ends[at])) not in known:
                known[key] = last = add(node, at, 0)
                if said is not None:
                    known[key] = junction = len(nodes)
                    nodes.append(_JUNCTION)
                    connect(last, junction, said)
                    connect(add(junction, PAUSE, pause_cost), junction, said)
            node = known[key]
        ends.append((add(node, span[-1], priors[entry]), words.phones[span[-1]], entry))

    parents, places, costs = map(np.array, zip(*nodes, strict=True))
    last_nodes, exits, entries = map(np.array, zip(*ends, strict=True))
    phones, steps, leaving = _nodes(model, words, column_of, parents, places, costs)
    pauses = (places[last_nodes] == PAUSE)[:, None] + np.array([0, 1])
    pauses[0] = 1  # The first pause has no other before it, whenever it began.
    return Network(
        phones,
        steps,
        np.column_stack([last_nodes, exits]).astype(np.uint32),
        leaving[last_nodes],
        in_units(pause_cost * pauses),
        entries,
        np.array(junctions),
    )


def build_loop(
    model: Parameters,
    words: Triphones,
    trigram: DenseTrigram,
    weights: Weights,
    column_of: np.ndarray,
) -> Loop:
    """Lay out the words of `trigram`. Each sounds as it does between pauses."""
    pause = len(trigram.words)
    spans = [*words.spans.values(), range(len(words.ends), len(words.phones))]
    entries = np.array([*(entry for entry, _ in words.spans), pause])
    places = np.arange(len(words.phones))
    parents = places + pause  # The node before, since the junctions come first.
    parents[[span[0] for span in spans]] = entries
    parents, places = (np.append(np.full(pause + 1, -1), x) for x in (parents, places))
    phones, steps, leaving = _nodes(model, words, column_of, parents, places, 0.0 * places)
    last_nodes = pause + 1 + np.array([span[-1] for span in spans])

    scores = _LOOP_WEIGHT * weights.lm_weight * trigram.log_probs
    entering = scores + weights.lm_weight * weights.word_bonus
    entering[:, pause] = weights.lm_weight * math.log(_PAUSE_PROBABILITY)
    entering[pause, pause] = 0  # A sentence opens with a pause.
    return Loop(
        phones,
        steps,
        np.column_stack([last_nodes, entries]),
        leaving[last_nodes],
        in_units(entering).astype(np.float32),
        in_units(scores[:, pause]),
        trigram.histories.astype(np.int32),
    )


def _nodes(
    model: Parameters,
    words: Triphones,
    column_of: np.ndarray,
    parents: np.ndarray,
    places: np.ndarray,
    costs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a `Network`'s phones and steps, and the score of leaving each node."""
    # The scores include the self-loops, so a phone makes up for three of them when it is left.
    leaving = in_units(np.log(1 / model.stay - 1).sum(1))[words.phones[places]]
    steps = in_units(costs) + (leaving * (parents >= 0))[parents]
    columns = column_of[words.senones[places]]
    order = np.flatnonzero(parents >= 0)[::-1]
    phones = np.column_stack([order, parents[order], columns[order]]).astype(np.uint32)
    return phones, steps[order].astype(np.float32), leaving.astype(np.float32)


def in_units(nats: np.ndarray) -> np.ndarray:
    return (nats / SCORE_UNIT).round().clip(-_DEAREST, _DEAREST).astype(np.int32)
