"""Cutting words and phrases out of sentences, by pocketsphinx's forced alignment."""

from functools import cache

import pocketsphinx
import torch

from benchmarks.corpus import WORK
from speechbrain_asrperf.audio.detection import frame_power
from speechbrain_asrperf.audio.io import HOP, read_audio, to_pcm
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.files import read_json, write_json

PAUSE = 3200
FADE = 80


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
def _wave_and_pause(clip) -> tuple[torch.Tensor, torch.Tensor]:
    wave = read_audio(clip)
    pause = wave[HOP * int(frame_power(wave, PAUSE, HOP).argmin()) :][:PAUSE]
    dither = torch.randn(PAUSE, generator=torch.Generator().manual_seed(0)) / 32768
    return wave, pause + dither  # Some recordings have digital silence, which no microphone gives.


def cut(recording: Recording, spans: list[tuple[str, int, int]]) -> Recording:
    """Return consecutive words between two stretches of the recording's own room tone."""
    wave, pause = _wave_and_pause(recording.clean)
    start, stop = spans[0][1], spans[-1][2]
    piece = wave[start * HOP : stop * HOP + HOP].clone()
    piece[:FADE] *= torch.linspace(0, 1, FADE)
    piece[-FADE:] *= torch.linspace(1, 0, FADE)
    text = " ".join(word for word, _, _ in spans)
    return Recording(f"{recording.id}_{start}", torch.cat([pause, piece, pause.flip(0)]), text)
