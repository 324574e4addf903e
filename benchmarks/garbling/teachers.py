"""Three unlike recognisers, each of which says how likely it is to get the words of some speech."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
import transformers
from rapidfuzz.distance import Levenshtein

from benchmarks import recognisers, tasks
from speechbrain_asrperf.acoustics.neural.decoding import greedy_search
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.audio.io import SAMPLE_RATE

Teacher = Callable[[list[torch.Tensor], list[list[str]]], torch.Tensor]
"""Maps utterances, 30 s in all, and the words of each to the chances of all the words."""
_WHISPER = "openai/whisper-base"  # Not the size that the benchmarks judge.
_PROMPT = " it was late and nobody had come so we went home"  # Sets the style of the transcripts.
_PATHS = 8


def _hits(said: list[str], heard: str) -> torch.Tensor:
    """Mark the words that are heard, with nothing inserted before them."""
    right = torch.ones(len(said))
    for edit in Levenshtein.editops(said, heard.lower().split()):
        right[min(edit.src_pos, len(said) - 1)] = 0
    return right


@contextmanager
def whisper() -> Iterator[Teacher]:
    """It is told the words so far. A word's chance is that of its tokens."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(_WHISPER)
    processor = transformers.WhisperProcessor.from_pretrained(_WHISPER)

    def tokens(text: str) -> torch.Tensor:
        return torch.tensor(processor.tokenizer.encode(text, add_special_tokens=False))

    start = tokens(
        f"<|startofprev|>{_PROMPT}<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
    )

    def teach(waves: list[torch.Tensor], texts: list[list[str]]) -> torch.Tensor:
        words = [tokens(f" {word}") for text in texts for word in text]
        audio = processor(torch.cat(waves).numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        said = torch.cat([start, *words])
        logits = model(audio.input_features, decoder_input_ids=said[None]).logits[0]
        right = logits[len(start) - 1 : -1].log_softmax(1).gather(1, said[len(start) :, None])
        return torch.stack([x.sum() for x in right.split([*map(len, words)])]).exp()

    yield teach


@contextmanager
def wav2vec2() -> Iterator[Teacher]:
    """A word's chance is its share of some paths that are drawn from the posteriors."""
    loaded = load_recogniser(recognisers.MODELS["wav2vec2"])
    search = greedy_search(loaded.units, loaded.topology)

    def chances(wave: torch.Tensor, said: list[str]) -> torch.Tensor:
        scores = loaded.frame_scores(wave)
        luck = -torch.empty(_PATHS, *scores.shape).exponential_().log()
        return torch.stack([_hits(said, search(scores + x)) for x in luck]).mean(0)

    yield lambda waves, texts: torch.cat([*map(chances, waves, texts, strict=True)])


@contextmanager
def pocketsphinx() -> Iterator[Teacher]:
    """It decodes, with a trigram of 5,000 words."""
    loaded, task = load_recogniser(None), tasks.parts("fit", "dictation-5k")[0].task()
    with loaded.decoder(task, loaded.lexicon(), loaded.weights) as decode:
        yield lambda waves, texts: torch.cat([*map(_hits, texts, decode(waves), strict=True)])
