"""Decoding a network's frame log-probabilities: greedily, with an n-gram model, or on a list."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
lazy import asrperf_kenlm
lazy from speechbrain.decoders.ctc import CTCBeamSearcher

from speechbrain_asrperf.acoustics.recogniser import Weights
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.acoustics.units import Units
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.arpa import write_arpa
from speechbrain_asrperf.language.binary import KenlmModel, SphinxModel
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import LanguageModel

Search = Callable[[torch.Tensor], str]
"""Maps the log-probabilities ``(frames, outputs)`` of one utterance to its words."""
_CELLS_AT_ONCE = 20_000_000


def greedy_search(units: Units, topology: Topology) -> Search:
    """Take the best output of each frame."""

    def search(scores: torch.Tensor) -> str:
        best = (scores.argmax(1) // topology.states).unique_consecutive().tolist()
        return units.text_of([p for n in best if (p := topology.phones[n]) != topology.pause])

    return search


def beam_search(
    units: Units,
    topology: Topology,
    model: LanguageModel,
    weights: Weights,
    options: dict[str, Any],
) -> Search:
    """Run SpeechBrain's CTC beam search with KenLM. `options` are the model's own for it."""
    sys.modules.setdefault("kenlm", asrperf_kenlm)  # SpeechBrain imports it by that name.
    if isinstance(model, SphinxModel) or topology.blank is None:
        raise InputError("a beam search needs a CTC model, and an ARPA file or a KenLM binary")
    words = model.spellings if isinstance(model, KenlmModel) else model.words
    # KenLM is case-sensitive, so the units are put in the case of its words.
    text = "".join(word for word in words if not word.startswith("<"))
    case: Callable[[str], str] = (
        str.upper if text.isupper() else str.lower if text.islower() else str
    )
    labels = [" " if s in units.separator else case(s) for s in units.symbols]
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(model, BackoffModel):
            write_arpa(path := Path(folder) / "model.arpa", model)
        else:
            path = model.path
        ours = {
            "blank_index": topology.index[topology.blank],
            "vocab_list": labels,
            "space_token": " ",
            "kenlm_model_path": str(path),
            "unigrams": set(words),
            "alpha": weights.lm_weight,
            "beta": weights.word_bonus,
        }
        try:
            searcher = CTCBeamSearcher(**options | ours)
        except OSError as error:
            raise InputError(
                f"KenLM cannot load this model of order {model.order}: {error}"
            ) from error
    return lambda scores: str(searcher(scores[None])[0][0].text)


def list_search(
    topology: Topology, lexicon: Lexicon, entries: BackoffModel, lm_weight: float
) -> Search:
    """Choose the entry with the best sum over all alignments, weighted by its probability."""
    pause = () if topology.silence is None else (topology.silence,)
    edges = dict.fromkeys((a, b) for a in ((), pause) for b in ((), pause, lexicon.separator))
    owners, targets = [], []
    for number, entry in enumerate(entries.words):
        for phones in lexicon.pronounce(entry):
            for before, after in edges:
                first = np.array(topology.numbers(before + phones + after)) * topology.states
                states = torch.from_numpy(first[:, None] + np.arange(topology.states)).flatten()
                # An HMM is a CTC model whose blank never occurs, so it cannot repeat a state.
                targets.append(states if topology.blank else states.unique_consecutive())
                owners.append(number)
    padded = torch.nn.utils.rnn.pad_sequence(targets, batch_first=True)
    lengths = torch.tensor([len(target) for target in targets])
    priors = lm_weight * torch.from_numpy(entries.levels[0].log_prob[owners])
    blank = topology.index[topology.blank] if topology.blank else topology.size

    def search(scores: torch.Tensor) -> str:
        scores = torch.nn.functional.pad(scores, (0, 1), value=-1e4)
        size = max(1, _CELLS_AT_ONCE // (len(scores) * 2 * padded.shape[1]))
        losses = [
            torch.nn.functional.ctc_loss(
                scores[:, None].expand(-1, len(some), -1),
                some,
                torch.full_like(some_lengths, len(scores)),
                some_lengths,
                blank,
                reduction="none",
            )
            for some, some_lengths in zip(padded.split(size), lengths.split(size), strict=True)
        ]
        best, at = (priors - torch.cat(losses)).max(0)
        return entries.words[owners[int(at)]] if best.isfinite() else ""

    return search
