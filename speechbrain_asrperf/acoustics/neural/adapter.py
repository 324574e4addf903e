"""SpeechBrain recognisers: CTC encoders, encoder-decoders with a CTC head, and hybrid models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
lazy from speechbrain.inference.ASR import EncoderDecoderASR
lazy from speechbrain.inference.interfaces import Pretrained

from speechbrain_asrperf.acoustics import extraction
from speechbrain_asrperf.acoustics.kappa import FrameStatistics
from speechbrain_asrperf.acoustics.neural import decoding
from speechbrain_asrperf.acoustics.neural.labels import read_labels
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import (
    Decode,
    Recogniser,
    Transcribed,
    Weights,
    is_english,
)
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio, resample
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import fingerprint
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.ngram import BackoffModel
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.pretrained import any_length, load_pretrained, sample_rate_of
from speechbrain_asrperf.progress import progress

DEFAULT_MEASURE = "empirical"
ACOUSTIC_SCALE = 0.16
MAX_SECONDS = 120


class SpeechBrainRecogniser(Recogniser):
    """A SpeechBrain model, through its frame log-probabilities."""

    scores_frames = True
    acoustic_scale = ACOUSTIC_SCALE

    def __init__(self, source: str, device: str = "cpu") -> None:
        self._model = model = load_pretrained(source, _interface_for, device)
        hparams = vars(model.hparams)
        self._rate, aligner = sample_rate_of(model), _aligner(hparams)
        self._head = _ctc_head(hparams).to(device).eval() if _is_encoder_decoder(hparams) else None
        self._beam_options = dict(hparams.get("test_beam_search") or {})
        if not isinstance(hparams.get("decoding_function"), type):
            self._beam_options = {}
        self.weights = Weights(
            self._beam_options.get("alpha", 0.5), self._beam_options.get("beta", 1.5)
        )

        labels = [hparams.get("tokenizer"), hparams.get("label_encoder"), aligner]
        self.units, self.topology = read_labels(
            next((holder for holder in labels if holder is not None), None),
            outputs=self.frame_scores(torch.linspace(0, 1e3, SAMPLE_RATE).sin()).shape[1],
            blank_index=None if aligner else _blank_index(hparams),
            states=aligner.states_per_phoneme if aligner else 1,
            kind="phones" if hasattr(aligner, "lexicon") else hparams.get("unit_type"),
        )
        if lexicon := getattr(aligner, "lexicon", None):
            entries = {word: [p.split() for p in ways.values()] for word, ways in lexicon.items()}
            self.units = replace(self.units, entries=entries)
        language = hparams.get("language")
        self.english = self.units.look_english if language is None else is_english(language)
        self.name = f"{Path(source).resolve().name}@{_hash(model.mods, self._head)}"

    @property
    def has_phone_model(self) -> bool:
        return self.english and (self.units.kind != "phones" or self.units.look_english)

    @cached_property
    def phone_model(self) -> PhoneModel:
        def from_probe() -> PhoneModel:
            return self.extract(None, self.lexicon(), None, "normalise")

        return extraction.cached(self, from_probe)

    def extract(
        self, speech: Transcribed | None, lexicon: Lexicon, measure: str | None, compression: str
    ) -> PhoneModel:
        """Estimate κ and the transitions from `speech`, or for an English model from the probe."""
        statistics = FrameStatistics(self.topology, measure or DEFAULT_MEASURE, compression)
        own = speech is not None
        if speech is None:
            if not self.english:
                raise InputError(
                    f"the built-in speech is English, and {self.name} does not seem to be. "
                    "Pass transcribed speech in its language with --speech, or --language en."
                )
            recordings = progress(probe("sentences"), "Learning the model's confusions")
            speech = ((read_audio(r.clean), str(r.text).split()) for r in recordings)
        extraction.add_speech(statistics, self, lexicon, speech, judge=own)
        info = extraction.described(self) | extraction.coverage(statistics, self.units)
        return statistics.phone_model(**info)

    @torch.no_grad()
    @any_length()
    def frame_scores(self, heard: torch.Tensor) -> torch.Tensor:
        """Encode one utterance alone: padding changes the output of some models."""
        if len(heard) > MAX_SECONDS * SAMPLE_RATE:
            raise InputError(f"an utterance is longer than {MAX_SECONDS} s. Cut it into sentences.")
        model = self._model
        batch, length = resample(heard, SAMPLE_RATE, self._rate)[None], torch.ones(1)
        if self._head is not None:
            scores = self._head(model.encode_batch(batch, length))
        else:
            scores = model.mods.encoder(batch.to(model.device), length.to(model.device))
        return scores[0].float().log_softmax(-1).cpu()

    @contextmanager
    def decoder(self, task: Task | None, lexicon: Lexicon, weights: Weights) -> Iterator[Decode]:
        if task and task.isolated and isinstance(task.model, BackoffModel):
            search = decoding.list_search(self.topology, lexicon, task.model, weights.lm_weight)
        elif self.units.kind == "phones":
            raise InputError(
                f"{self.name} outputs phones, so it is decoded on a list. Pass --words."
            )
        elif task:
            options = self._beam_options
            search = decoding.beam_search(self.units, self.topology, task.model, weights, options)
        else:
            search = decoding.greedy_search(self.units, self.topology)
        yield lambda waves: [search(self.frame_scores(w)) for w in progress(waves, "Decoding")]


def _hash(*modules: torch.nn.Module | None) -> str:
    """Hash by value alone, so that a model keeps its calibrations however it is stored."""
    hashes = {
        fingerprint(x.float().numpy(force=True))
        for module in modules
        if module is not None
        for name, x in module.state_dict().items()
        # wav2vec2's mask vector serves training only, and many checkpoints leave it random.
        if torch.is_tensor(x) and not name.endswith("masked_spec_embed")
    }
    return fingerprint(sorted(hashes))


def _aligner(hparams: dict[str, Any]) -> Any:
    return next((value for value in hparams.values() if type(value).__name__ == "HMMAligner"), None)


def _is_encoder_decoder(hparams: dict[str, Any]) -> bool:
    return "decoder" in hparams["modules"] and "decoding_function" not in hparams


def _interface_for(hparams: dict[str, Any]) -> type:
    if "encoder" not in hparams["modules"]:
        raise InputError("its modules have no encoder that maps waveforms to frames")
    if _is_encoder_decoder(hparams):
        _ctc_head(hparams)
        return EncoderDecoderASR
    return Pretrained  # All that is needed of an EncoderASR, without loading its language model.


def _ctc_head(hparams: dict[str, Any]) -> torch.nn.Module:
    head = hparams.get("ctc_lin", hparams["modules"].get("ctc_lin"))
    if head is None:
        raise InputError("it has no CTC head (ctc_lin), so it gives no frame probabilities")
    loaded = [x for x in hparams["pretrainer"].loadables.values() if isinstance(x, torch.nn.Module)]
    if not any(head is part for module in loaded for part in module.modules()):
        raise InputError(
            "its pretrainer does not load the CTC head (ctc_lin), so that is untrained"
        )
    return head


def _blank_index(hparams: dict[str, Any]) -> int:
    beam, tokenizer = hparams.get("test_beam_search"), hparams.get("tokenizer")
    candidates = (
        getattr(hparams.get("decoding_function"), "keywords", {}).get("blank_id"),
        beam.get("blank_index") if isinstance(beam, dict) else None,
        hparams.get("blank_index"),
        tokenizer.get_blank_index() if tokenizer and hasattr(tokenizer, "blank_label") else None,
    )
    if (index := next((index for index in candidates if index is not None), None)) is None:
        raise InputError("cannot tell which output is the blank. Add blank_index to the YAML.")
    return int(index)
