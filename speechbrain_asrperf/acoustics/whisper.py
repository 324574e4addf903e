"""OpenAI's Whisper, through ``transformers``. It scores no frames, only tokens of text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import (
    Decode,
    Recogniser,
    Transcribed,
    Weights,
    is_english,
)
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import PathLike, fingerprint, read_json
from speechbrain_asrperf.language.lexicon import Lexicon
from speechbrain_asrperf.language.task import Task
from speechbrain_asrperf.progress import progress

MAX_SECONDS = 30
_BATCH = 8
_TOKENS_A_SECOND = 8  # Twice what quick speech needs. It ends the loops that noise sets off.


def is_whisper(source: PathLike) -> bool:
    """Whether `source` is one of OpenAI's Whisper models on the hub, or a folder of that kind."""
    path = Path(source)
    if not path.is_dir():
        return str(source).startswith("openai/whisper-")
    if (path / "hyperparams.yaml").exists() or not (path / "config.json").is_file():
        return False
    config = read_json(path / "config.json")
    return isinstance(config, dict) and config.get("model_type") == "whisper"


class WhisperRecogniser(Recogniser):
    """Whisper, decoded greedily. It is loaded when it is first run, which an estimate need not."""

    weights = Weights(1.0, 0.0)
    has_phone_model = False

    def __init__(self, source: str, language: str | None, device: str) -> None:
        self._source, self._device = source, device
        self.english = language is None or is_english(language)
        self.follows_text = self.english
        self._language = "en" if self.english else str(language).lower()
        self.name = source if self.english else f"{source}:{self._language}"
        if (folder := Path(source)).is_dir():
            tensors = sorted([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")])
            self.name = f"{folder.resolve().name}@{fingerprint(self._language, *tensors)}"

    def lexicon(self, keep_case: bool = False, added: PathLike | None = None) -> Lexicon:
        if added is not None:
            raise InputError("Whisper spells words itself, so --lexicon cannot apply")
        return Lexicon({}, tuple)

    def extract(
        self, speech: Transcribed | None, lexicon: Lexicon, measure: str | None, compression: str
    ) -> PhoneModel:
        raise InputError("Whisper scores no frames, so it has no phone model and no confusions")

    @contextmanager
    def decoder(self, task: Task | None, lexicon: Lexicon, weights: Weights) -> Iterator[Decode]:
        """Transcribe freely. On a list, a transcript is right if it is the entry."""
        if task and not task.isolated:
            raise InputError("Whisper cannot decode with an n-gram model. Leave --lm out.")
        processor, model = self._loaded
        # Transcripts have numbers in words, so Whisper may not write digits.
        tokens = processor.tokenizer.get_vocab().items()
        digits = [n for t, n in tokens if t[:2] != "<|" and any(c in "0123456789" for c in t)]
        options = {"suppress_tokens": [*(model.generation_config.suppress_tokens or []), *digits]}
        options |= self._prompt

        def transcribe(waves: Sequence[torch.Tensor]) -> list[str]:
            most = [10 + _TOKENS_A_SECOND * len(wave) // SAMPLE_RATE for wave in waves]
            try:
                heard = model.generate(self._spectra(waves), max_new_tokens=max(most), **options)
            except ValueError as error:  # A language that it does not know.
                raise InputError(f"Whisper cannot decode: {str(error)[:200]}") from error
            return processor.batch_decode(
                [row[:count] for row, count in zip(heard, most, strict=True)],
                skip_special_tokens=True,
            )

        def decode(waves: Sequence[torch.Tensor]) -> list[str]:
            if max(map(len, waves)) > MAX_SECONDS * SAMPLE_RATE:
                raise InputError(f"Whisper takes utterances of up to {MAX_SECONDS} s. Cut them.")
            order = sorted(range(len(waves)), key=lambda at: len(waves[at]))
            texts: dict[int, str] = {}
            for first in progress(range(0, len(order), _BATCH), "Decoding"):
                batch = order[first : first + _BATCH]
                texts |= zip(batch, transcribe([waves[at] for at in batch]), strict=True)
            return [texts[at] for at in range(len(waves))]

        yield decode

    @torch.no_grad()
    def token_chances(self, speech: Transcribed) -> torch.Tensor:
        """Case and punctuation do not count, as they do not in a word error rate."""
        (processor, model), (spellings, lettered) = self._loaded, self._spellings
        processor.tokenizer.set_prefix_tokens(**self._prompt, predict_timestamps=False)
        prompt, chances = processor.tokenizer.prefix_tokens, []
        for wave, words in _windows(speech):
            text = "".join(" I" + x[1:] if re.match(r"i\b", x) else f" {x}" for x in words)
            tokens = prompt + processor.tokenizer.encode(text, add_special_tokens=False)
            fed = torch.tensor(tokens[: model.config.max_target_positions], device=self._device)
            logits = model(self._spectra([wave]), decoder_input_ids=fed[None, :-1]).logits[0]
            heard = logits[len(prompt) - 1 :].masked_fill(~lettered, -torch.inf).softmax(1)
            said = fed[len(prompt) :]
            chances.append((heard * (spellings == spellings[said, None])).sum(1)[lettered[said]])
        return torch.cat(chances).cpu()

    @cached_property
    def _spellings(self) -> tuple[torch.Tensor, torch.Tensor]:
        """For each token, a number that it shares with its other cases, and if it has a letter."""
        processor, model = self._loaded
        tokens = processor.tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
        texts = ["" if not token or token[:2] == "<|" else token.lower() for token in tokens]
        numbers = {text: at for at, text in enumerate(texts)}
        return (
            torch.tensor([numbers[text] for text in texts], device=self._device),
            torch.tensor([bool(re.search("[a-z]", text)) for text in texts], device=self._device),
        )

    @property
    def _prompt(self) -> dict[str, Any]:
        multilingual = getattr(self._loaded[1].generation_config, "is_multilingual", False)
        return {"language": self._language, "task": "transcribe"} if multilingual else {}

    def _spectra(self, waves: Sequence[torch.Tensor]) -> torch.Tensor:
        arrays = [wave.numpy() for wave in waves]
        made = self._loaded[0](arrays, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return made.input_features.to(self._device)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        try:
            import transformers
        except ImportError as error:
            raise InputError(
                "running Whisper needs the 'transformers' extra: pip install transformers"
            ) from error
        transformers.logging.set_verbosity_error()
        try:
            model = transformers.WhisperForConditionalGeneration.from_pretrained(self._source)
            processor = transformers.WhisperProcessor.from_pretrained(self._source)
        except Exception as error:  # Each damaged file has an error of its own.
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"cannot load the Whisper model {self._source}: {cause}") from error
        return processor, model.float().to(self._device).eval()


def _windows(speech: Transcribed) -> Iterator[tuple[torch.Tensor, list[str]]]:
    """Join utterances, since Whisper spends as long on one as on a full window."""
    waves: list[torch.Tensor] = []
    text: list[str] = []
    for wave, words in speech:
        if waves and sum(map(len, waves)) + len(wave) > MAX_SECONDS * SAMPLE_RATE:
            yield torch.cat(waves), text
            waves, text = [], []
        waves.append(wave)
        text += words
    yield torch.cat(waves), text
