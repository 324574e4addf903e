"""Acoustic perplexity and SAWER of any torch language model. Both are differentiable."""

from dataclasses import replace
from typing import Any, Unpack

import torch

from speechbrain_asrperf.acoustics.neural.labels import label_names
from speechbrain_asrperf.confusability.metrics import NGRAM_SMOOTHING, smoothing_for
from speechbrain_asrperf.errors import InputError, collecting_notes
from speechbrain_asrperf.estimation.hearing import Hearing
from speechbrain_asrperf.language.lexicon import Lexicon, Pronunciation
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.language.text import END, START, UNKNOWN, fold
from speechbrain_asrperf.options import SoundOptions, given

_MARKS = (START, END, "<bos>", "<eos>", "<pad>", "<blank>")
_MOST_KEPT = 6000  # Up to so many units, the whole table of c is kept.


class _Metric(torch.nn.Module):
    """What the two metrics share.

    Parameters
    ----------
    tokenizer
        Names the language model's outputs: a SentencePiece processor, a label encoder, or a list.
        They are the recogniser's own units, or words.
    ignore_index
        A target to leave out, such as the end of a sentence. Those named like ``</s>`` always are.
    options
        The recogniser and how words are compared. See `SoundOptions`.
    """

    table: torch.Tensor | None
    sounding: torch.Tensor
    counted: torch.Tensor

    def __init__(
        self, tokenizer: Any, ignore_index: int | None = None, **options: Unpack[SoundOptions]
    ) -> None:
        super().__init__()
        hearing, labels = Hearing(given(options, SoundOptions)), label_names(tokenizer)
        names = [str(labels.get(number, UNKNOWN)) for number in range(max(labels) + 1)]
        counted = [n != ignore_index and x.lower() not in _MARKS for n, x in enumerate(names)]
        own, lexicon = set(hearing.clean.phones), hearing.listener.lexicon
        same_units = sum(name in own for name in names) > len(own) / 2 and len(names) < 2 * len(own)
        sounds: dict[str, list[Pronunciation]] = {}
        for number, name in enumerate(names):
            if counted[number] and name.lower() != UNKNOWN:
                as_unit: list[Pronunciation] = [(name,)] * (name in own)
                sounds[str(number)] = as_unit if same_units else lexicon.pronounce(fold(name))
        task = Task.from_list(dict.fromkeys(map(str, range(len(names))), 1.0))
        listener = replace(
            hearing.listener, task=replace(task, isolated=False), lexicon=Lexicon(sounds)
        )
        if not any(sounds.values()):
            raise InputError(
                "the language model's outputs are neither the recogniser's units nor words"
            )
        with collecting_notes():
            vocabulary, self._rows_of = hearing.rows(listener)
        self._smoothing = smoothing_for(task, hearing.options.get("smoothing", NGRAM_SMOOTHING))
        sounding = torch.tensor([bool(variants) for variants in vocabulary.variants])
        table = None
        if len(names) <= _MOST_KEPT:
            table = torch.zeros(len(names), len(names))
            table[sounding] = self._rows_of(sounding.nonzero()[:, 0].tolist()).to(table)
        for name, value in (
            ("table", table),
            ("sounding", sounding),
            ("counted", torch.tensor(counted)),
        ):
            self.register_buffer(name, value, persistent=False)

    def log_right(
        self, log_probs: torch.Tensor, targets: torch.Tensor, lengths: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return log P of each target that counts, to pool over batches. It is −∞ if unknown.

        Parameters
        ----------
        log_probs
            Log-probabilities or logits ``(batch, tokens, outputs)``.
        targets
            ``(batch, tokens)``: the token that each position predicts.
        lengths
            Relative lengths ``(batch,)``.
        """
        if log_probs.shape != (*targets.shape, len(self.counted)):
            raise InputError(
                f"log_probs must be {(*targets.shape, len(self.counted))}, as the targets and the "
                f"tokenizer say, not {tuple(log_probs.shape)}"
            )
        self.to(log_probs.device)
        kept = self.counted[targets.clamp(min=0)] & (targets >= 0)
        if lengths is not None:
            width = targets.shape[-1]
            sizes = (lengths.to(kept.device) * width).round()
            kept &= torch.arange(width, device=kept.device) < sizes[:, None]
        said, known = targets[kept].long(), self.sounding[targets[kept]]
        result = torch.full(said.shape, -torch.inf, device=said.device)
        if not known.any():
            return result
        log_p, said = log_probs[kept][known].float().log_softmax(-1), said[known]
        if self.table is None:
            units, rows = said.unique(return_inverse=True)
            c = self._rows_of(units.tolist()).to(log_p)[rows]
        else:
            c = self.table[said]
        total = (
            (log_p + c.float().log())
            .logsumexp(-1)
            .logaddexp(log_p.new_tensor(self._smoothing).log())
        )
        return result.masked_scatter(known, log_p.gather(1, said[:, None])[:, 0] - total)


class AcousticPerplexity(_Metric):
    """exp(−mean log P) over the targets that can be recognised. Train on its logarithm."""

    def forward(
        self, log_probs: torch.Tensor, targets: torch.Tensor, lengths: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return a scalar. The arguments are those of `log_right`."""
        log_right = self.log_right(log_probs, targets, lengths)
        known = log_right[~log_right.isneginf()]
        return (-known.sum() / max(len(known), 1)).exp()


class SAWER(_Metric):
    """The mean of 1 − P, in percent. An unknown target is an error."""

    def forward(
        self, log_probs: torch.Tensor, targets: torch.Tensor, lengths: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return a scalar. The arguments are those of `log_right`."""
        wrong = 1 - self.log_right(log_probs, targets, lengths).exp()
        return 100 * wrong.sum() / max(len(wrong), 1)
