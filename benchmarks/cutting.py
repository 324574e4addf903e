"""Cutting words and phrases out of sentences, by pocketsphinx's forced alignment."""

from functools import cache

import pocketsphinx
import torch

from benchmarks.corpus import WORK
from speechbrain_asrperf.audio.detection import Span
from speechbrain_asrperf.audio.io import HOP, read_audio, to_pcm
from speechbrain_asrperf.audio.isolating import quietest, set_apart
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.files import read_json, write_json


@cache
def _aligner() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")


def word_spans(recording: Recording) -> list[tuple[str, int, int]]:
    """Return each word with its first frame and the frame after its last; none if that fails."""
    path = WORK / "spans" / f"{recording.id}.json"
    if not path.exists():
        decoder, words, spans = _aligner(), recording.text.split(), []
        if all(decoder.lookup_word(word) for word in words):
            decoder.set_align_text(recording.text)
            decoder.reinit_feat()
            decoder.start_utt()
            decoder.process_raw(to_pcm(read_audio(recording.clean)).tobytes(), full_utt=True)
            decoder.end_utt()
            spans = [
                (segment.word.partition("(")[0], segment.start_frame, segment.end_frame + 1)
                for segment in decoder.seg() or []
                if segment.word[0] not in "<[("
            ]
        write_json(path, spans if [span[0] for span in spans] == words else [])
    return [tuple(span) for span in read_json(path)]


@cache
def _wave_and_pause(clip) -> tuple[torch.Tensor, Span]:
    wave = read_audio(clip)
    return wave, quietest(wave)


def cut(recording: Recording, spans: list[tuple[str, int, int]]) -> Recording:
    """Return consecutive words between two stretches of the recording's own room tone."""
    wave, pause = _wave_and_pause(recording.clean)
    start, stop = spans[0][1], spans[-1][2]
    text = " ".join(word for word, _, _ in spans)
    alone = set_apart(wave, (start * HOP, stop * HOP + HOP), pause)
    return Recording(f"{recording.id}_{start}", alone, text)
