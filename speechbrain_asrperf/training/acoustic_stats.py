"""Acoustic perplexity and SAWER as a SpeechBrain metric."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from speechbrain_asrperf.acoustics.alignment import align
from speechbrain_asrperf.acoustics.edit_costs import EditCosts
from speechbrain_asrperf.acoustics.extraction import coverage
from speechbrain_asrperf.acoustics.kappa import FrameStatistics, Sums, check_choice
from speechbrain_asrperf.acoustics.neural.adapter import ACOUSTIC_SCALE, DEFAULT_MEASURE
from speechbrain_asrperf.acoustics.neural.labels import read_labels
from speechbrain_asrperf.acoustics.transcripts import align_words
from speechbrain_asrperf.confusability.metrics import check_scale, confusability
from speechbrain_asrperf.confusability.vocabulary import Vocabulary
from speechbrain_asrperf.errors import InputError, collecting_notes, note
from speechbrain_asrperf.estimation.hearing import sounds_of
from speechbrain_asrperf.files import PathLike
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task, read_language_model
from speechbrain_asrperf.language.text import END, TextSource, Tokeniser
from speechbrain_asrperf.language.word_list import read_word_list
from speechbrain_asrperf.training.records import RecordStats, Summary
from speechbrain_asrperf.training.reuse import reused

KAPPA_UTTERANCES = 1000
"""κ comes from this many utterances at most, chosen by their IDs alone. It bounds the memory."""
_WORST_PERPLEXITY = 1e30


class _Record(NamedTuple):
    words: list[str]
    sums: Sums | None


class AcousticPerplexityStats(RecordStats):
    """How confusable the target words are to the model being trained, without decoding.

    The frames give the model's κ. The targets are the text that is said. The summary has ``sawer``
    in percent, ``acoustic_perplexity``, and the ``worst_id`` with its SAWER as ``worst_score``.

    Parameters
    ----------
    tokenizer
        A SentencePiece processor, a label encoder, or a list of labels.
    blank_index
        The CTC blank; None for a hybrid model, which has `states` outputs a phone.
    words, lm
        A list of entries, or a language model. By default, the targets' own word frequencies.
    lexicon
        Pronunciations, for a model whose units are phones.
    unit_type
        ``phones`` or ``letters``, where the labels alone would mislead.
    edit_costs
        As in `SoundOptions`. With ``model``, the costs follow the frames' κ.
    """

    def __init__(
        self,
        tokenizer: Any,
        blank_index: int | None,
        states: int = 1,
        words: TextSource | None = None,
        lm: PathLike | None = None,
        lexicon: PathLike | None = None,
        keep_case: bool = False,
        unit_type: str | None = None,
        acoustic_scale: float = ACOUSTIC_SCALE,
        smoothing: float | None = None,
        measure: str = DEFAULT_MEASURE,
        edit_costs: PathLike | EditCosts | None = None,
    ) -> None:
        check_choice(measure, "normalise")
        check_scale(acoustic_scale)
        if words is not None and lm is not None:
            raise InputError("a task is a list or a language model. Give words or lm, not both.")
        self._labels = tokenizer, blank_index, states, unit_type
        self._words, self._lexicon_path, self._keep_case = words, lexicon, keep_case
        self._model = None if lm is None else _language_model({"path": lm, "keep_case": keep_case})
        self._scale, self._smoothing, self._measure = acoustic_scale, smoothing, measure
        self._edit_costs = edit_costs
        self._summer: FrameStatistics | None = None
        super().__init__()

    @torch.no_grad()
    def append(
        self,
        ids: Sequence[str],
        log_probs: torch.Tensor,
        targets: torch.Tensor | Sequence[str] | Sequence[Sequence[str]],
        lengths: torch.Tensor | None = None,
        target_lengths: torch.Tensor | None = None,
    ) -> None:
        """Add a batch, with the arguments in the order of SpeechBrain's ``ctc_loss``.

        Parameters
        ----------
        log_probs
            Log-probabilities or logits ``(batch, frames, outputs)``.
        targets
            The transcripts, as strings or lists of words, or their tokens ``(batch, tokens)``.
            Tokens that are phones each count as a word.
        lengths, target_lengths
            Relative lengths of the frames and of the tokens.
        """
        summer = self._summer or self._prepare(log_probs.shape[-1])
        by_token = isinstance(targets, torch.Tensor)
        rows = _unpadded(targets, target_lengths) if isinstance(targets, torch.Tensor) else targets
        # A diverged model gets flat scores. A NaN could get the best checkpoint deleted.
        frames = _unpadded(log_probs.float().nan_to_num(0, 0, -1e4).cpu(), lengths)
        for key, scores, target in zip(ids, frames, rows, strict=True):
            if by_token:
                symbols = tuple(summer.topology.phones[int(token)] for token in target)
                words = self._words_of(symbols)
                found = align(scores.numpy(), summer.topology, [[symbols]]) if symbols else None
            else:
                words = self._tokenise(target if isinstance(target, str) else " ".join(target))
                found = align_words(scores, summer.topology, self._lexicon, words)
            self._keep(key, _Record(words, summer.sum_utterance(scores, found) if found else None))
        if len(self._records) > KAPPA_UTTERANCES:
            for key in _by_hash(self._records)[KAPPA_UTTERANCES:]:
                self._records[key] = self._records[key]._replace(sums=None)

    def _prepare(self, outputs: int) -> FrameStatistics:
        tokenizer, blank_index, states, kind = self._labels
        self._units, topology = read_labels(tokenizer, outputs, blank_index, states, kind)
        wanted = {"units": self._units, "path": self._lexicon_path, "keep_case": self._keep_case}
        self._lexicon: Lexicon = _lexicon(wanted)
        self._tokenise = Tokeniser(self._lexicon, keep_case=self._keep_case)
        self._summer = FrameStatistics(topology, self._measure)
        return self._summer

    def _words_of(self, symbols: tuple[str, ...]) -> list[str]:
        if self._units.kind != "phones":
            return self._tokenise(self._units.text_of(symbols))
        self._lexicon = Lexicon({symbol: [(symbol,)] for symbol in self._units.symbols})
        return list(symbols)

    def _judge(self, records: dict[str, _Record]) -> tuple[Summary, list[tuple[str, float]]]:
        aligned = _by_hash(records)[:KAPPA_UTTERANCES]
        if not aligned or self._summer is None:
            if records:
                note("No utterance could be aligned with its target. Is a lexicon missing?")
            return {"sawer": 100.0, "acoustic_perplexity": _WORST_PERPLEXITY}, []
        statistics = FrameStatistics(self._summer.topology, self._measure)
        for sums in filter(None, (records[key].sums for key in aligned)):
            statistics.add(sums)
        said = {key: record.words for key, record in records.items() if record.words}
        task = self._task(list(said.values()))
        if task.oov_rate > 50:
            task.report_unknown_words()
        with collecting_notes():  # Words that cannot be written count as errors, every epoch.
            lexicon = replace(self._lexicon, rewrites=coverage(statistics, self._units)["rewrites"])
            vocabulary = Vocabulary(task, lexicon)
        sounds = sounds_of(statistics.phone_model(), self._edit_costs)
        result = confusability(sounds, task, vocabulary, self._scale, self._smoothing)
        ends = np.flatnonzero(~task.is_word) + 1
        errors = [
            float(100 * (1 - right[:-1].mean())) for right in np.split(result.right, ends[:-1])
        ]
        summary: Summary = {
            "sawer": result.sawer,
            "acoustic_perplexity": result.acoustic_perplexity,
        }
        return summary, sorted(zip(said, errors, strict=True), key=lambda pair: -pair[1])

    def _task(self, said: list[list[str]]) -> Task:
        if self._words is not None:
            entries = BackoffModel.unigram(read_word_list(self._words, self._tokenise))
            return Task(
                entries, [[" ".join(words)] for words in said], [1.0] * len(said), isolated=True
            )
        counts = Counter(word for words in said for word in (*words, END))
        total = counts.total()
        model = self._model or BackoffModel.unigram({word: n / total for word, n in counts.items()})
        return Task.from_model(model, said)


def _unpadded(batch: torch.Tensor, lengths: torch.Tensor | None) -> list[torch.Tensor]:
    shares = [1.0] * len(batch) if lengths is None else lengths.tolist()
    return [row[: round(share * len(row))] for row, share in zip(batch, shares, strict=True)]


def _by_hash(records: dict[str, _Record]) -> list[str]:
    aligned = (key for key, record in records.items() if record.sums is not None)
    return sorted(aligned, key=lambda key: (zlib.crc32(key.encode()), key))


@reused
def _language_model(options: Mapping[str, Any]) -> Any:
    return read_language_model(**options)


@reused
def _lexicon(options: Mapping[str, Any]) -> Lexicon:
    return options["units"].lexicon(True, options["keep_case"], options["path"])
