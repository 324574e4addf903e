"""Voice commands with a second's pause on each side, as an open microphone gives them.

    python -m benchmarks.pauses

A run resumes.
"""

from itertools import cycle

import torch

from benchmarks import corpus, recognisers, tasks
from benchmarks.cases import SIDE, judge
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio

TASK = "commands-35"
ROOM_TONE = 3e-4


def padded(recordings) -> list[tuple[torch.Tensor, str]]:
    draw = torch.Generator().manual_seed(0)
    tones = ROOM_TONE * torch.randn(len(recordings), 2, SAMPLE_RATE, generator=draw)
    return [
        (torch.cat([before, read_audio(one.clean), after]), one.text)
        for one, (before, after) in zip(recordings, tones, strict=True)
    ]


def main() -> None:
    (part,), model = tasks.parts(SIDE, TASK), recognisers.DEFAULT
    speech = padded(part.recordings), padded(tasks.users_speech(SIDE, "commands"))
    points = zip(corpus.SPLIT["noises"][SIDE], cycle((20, 10)))
    cases = {
        f"{noise} {snr}dB": {"words": part.entries, "noise": noise, "snr": snr}
        for noise, snr in points
    }
    judge("pauses", model, cases, *speech)


if __name__ == "__main__":
    main()
