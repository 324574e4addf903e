"""OpenAI's Whisper, through ``transformers``. It is a black box: audio in, words out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
    """Whisper, decoded greedily. It is loaded only to decode, so an estimate downloads nothing."""

    weights = Weights(1.0, 0.0)
    has_phone_model = False

    def __init__(self, source: str, language: str | None, device: str) -> None:
        self._source, self._device = source, device
        self.english = language is None or is_english(language)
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
        processor, model = self._load()
        # Transcripts have numbers in words, so Whisper may not write digits.
        tokens = processor.tokenizer.get_vocab().items()
        digits = [n for t, n in tokens if t[:2] != "<|" and any(c in "0123456789" for c in t)]
        options = {"suppress_tokens": [*(model.generation_config.suppress_tokens or []), *digits]}
        if getattr(model.generation_config, "is_multilingual", False):
            options |= {"language": self._language, "task": "transcribe"}  # type: ignore[dict-item]

        def transcribe(waves: Sequence[torch.Tensor]) -> list[str]:
            features = processor(
                [wave.numpy() for wave in waves], sampling_rate=SAMPLE_RATE, return_tensors="pt"
            ).input_features.to(self._device)
            most = [10 + _TOKENS_A_SECOND * len(wave) // SAMPLE_RATE for wave in waves]
            try:
                heard = model.generate(features, max_new_tokens=max(most), **options)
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

    def _load(self) -> tuple[Any, Any]:
        try:
            import transformers
        except ImportError as error:
            raise InputError(
                "decoding with Whisper needs the 'transformers' extra: pip install transformers"
            ) from error
        transformers.logging.set_verbosity_error()
        try:
            model = transformers.WhisperForConditionalGeneration.from_pretrained(self._source)
            processor = transformers.WhisperProcessor.from_pretrained(self._source)
        except Exception as error:  # Each damaged file has an error of its own.
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"cannot load the Whisper model {self._source}: {cause}") from error
        return processor, model.float().to(self._device).eval()
