"""Decoding with pocketsphinx. Worker processes import this module, so it stays clear of torch."""

import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import joblib
import numpy as np
import pocketsphinx

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.language.arpa import write_arpa
from speechbrain_asrperf.language.binary import KenlmModel, SphinxModel
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import END, START, UNKNOWN
from speechbrain_asrperf.progress import progress

LM_WEIGHT = 6.5
WORD_BONUS = math.log(0.65)
MAX_ORDER = 5
_UTTERANCES_A_JOB = 8


@dataclass(frozen=True)
class Search:
    """Where a worker, in any working folder, finds all that it needs to build a decoder."""

    acoustic_model: Path
    dictionary: Path
    language_model: Path | None
    grammar: Path | None
    lm_weight: float
    word_bonus: float


def check_loads(acoustic_model: Path) -> None:
    """Try a model in a process of its own, since pocketsphinx exits or crashes on a damaged one."""
    script = "import sys, pocketsphinx; pocketsphinx.Decoder(hmm=sys.argv[1], lm=None, dict=None)"
    trial = subprocess.run([sys.executable, "-Pc", script, acoustic_model], capture_output=True)
    if trial.returncode:
        cause = trial.stderr.decode(errors="replace").partition("\n")[0] or "it crashed"
        raise InputError(
            f"pocketsphinx cannot load the model in {acoustic_model}. Copy it again. ({cause})"
        )


@contextmanager
def prepared_search(
    acoustic_model: Path, task: Task, lexicon: Lexicon, lm_weight: float, word_bonus: float
) -> Iterator[Search]:
    """Write a task in pocketsphinx's formats, for as long as the block lasts."""
    model = task.model
    if isinstance(model, KenlmModel):
        raise InputError(
            f"pocketsphinx cannot decode with the KenLM binary {model.path}. Give its ARPA file."
        )
    if model.order > MAX_ORDER:
        raise InputError(f"pocketsphinx decodes with orders up to {MAX_ORDER}, not {model.order}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = spellings = model.words
        language_model = grammar = None
        if isinstance(model, SphinxModel):
            language_model, spellings = model.path.absolute(), model.spellings
        elif isinstance(model, BackoffModel) and task.isolated:
            words = spellings = list(dict.fromkeys(" ".join(model.words).split(" ")))
            (grammar := folder / "grammar.fsg").write_text(_grammar(model), encoding="utf-8")
        elif isinstance(model, BackoffModel):
            write_arpa(language_model := folder / "model.arpa", model)
        lines = [
            f"{spelling}{f'({number})' if number > 1 else ''} {' '.join(phones)}\n"
            for word, spelling in zip(words, spellings, strict=True)
            if word not in (START, END, UNKNOWN)
            for number, phones in enumerate(lexicon.pronounce(word), 1)
        ]
        (dictionary := folder / "words.dict").write_text("".join(lines), encoding="utf-8")
        yield Search(
            acoustic_model.absolute(), dictionary, language_model, grammar, lm_weight, word_bonus
        )


def _grammar(entries: BackoffModel) -> str:
    """Return a grammar that accepts one entry. Phrases that start alike share their states."""
    log_probs = entries.levels[0].log_prob
    states: dict[tuple[str, ...], int] = {(): 0}
    arcs = []
    for entry, probability in zip(entries.words, np.exp(log_probs - log_probs.max()), strict=True):
        *head, last = entry.split(" ")
        for length, word in enumerate(head, 1):
            if (prefix := tuple(head[:length])) not in states:
                states[prefix] = len(states) + 1
                arcs.append(f"TRANSITION {states[prefix[:-1]]} {states[prefix]} 1 {word}")
        arcs.append(f"TRANSITION {states[tuple(head)]} 1 {max(probability, 1e-30):g} {last}")
    head = ["FSG_BEGIN list", f"NUM_STATES {len(states) + 1}", "START_STATE 0", "FINAL_STATE 1"]
    return "\n".join([*head, *arcs, "FSG_END\n"])


def decode(search: Search, utterances: Sequence[np.ndarray]) -> list[str]:
    """Return the words heard in each utterance: 16-bit samples, or cepstra ``(frames, 13)``."""
    cores = joblib.cpu_count()
    size = min(_UTTERANCES_A_JOB, math.ceil(len(utterances) / (4 * cores)))
    jobs = [utterances[first : first + size] for first in range(0, len(utterances), size)]
    # Processes, because pocketsphinx holds the interpreter lock.
    pool = joblib.Parallel(cores, backend="loky", return_as="generator")
    results = pool(joblib.delayed(_decode_some)(search, job) for job in jobs)
    return [text for texts in progress(results, "Decoding", len(jobs)) for text in texts]


@lru_cache(maxsize=1)
def _decoder(search: Search) -> pocketsphinx.Decoder:
    stock = pocketsphinx.Config()
    scale = search.lm_weight / LM_WEIGHT
    try:
        return pocketsphinx.Decoder(
            hmm=str(search.acoustic_model),
            dict=str(search.dictionary),
            lm=str(search.language_model) if search.language_model else None,
            fsg=str(search.grammar) if search.grammar else None,
            wip=math.exp(search.word_bonus),
            loglevel="FATAL",
            **{weight: stock[weight] * scale for weight in ("lw", "fwdflatlw", "bestpathlw")},
        )
    except RuntimeError as error:
        raise InputError(
            f"pocketsphinx could not start with the model in {search.acoustic_model} and this task"
        ) from error


def _decode_some(search: Search, utterances: Sequence[np.ndarray]) -> list[str]:
    decoder = _decoder(search)
    texts = []
    for utterance in utterances:
        decoder.reinit_feat()  # Otherwise the noise estimate carries over from the last one.
        decoder.start_utt()
        process = decoder.process_raw if utterance.ndim == 1 else decoder.process_cep
        process(utterance.tobytes(), full_utt=True)
        decoder.end_utt()
        hypothesis = decoder.hyp()
        texts.append(hypothesis.hypstr if hypothesis else "")
    return texts
