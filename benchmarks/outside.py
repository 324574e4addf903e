"""Do the shipped calibrations hold behind programs that no fit has seen? A run resumes.

    python -m benchmarks.outside [pocketsphinx | wav2vec2 | whisper]

Noisy dictation passes through FFmpeg's denoisers, codecs and effects.
"""

import subprocess
import sys
from itertools import cycle

import torch

from benchmarks import corpus, deployed, recognisers, tasks
from benchmarks.cases import SIDE, judge
from speechbrain_asrperf.audio.io import read_audio

LEVEL = 0.03  # Of the input, since several programs have fixed thresholds.
RAW = "-f f32le -ac 1 -ar 16000"
# For each: the SNR that it is given, and FFmpeg's options. A codec's output is decoded again.
PROGRAMS = {
    "afftdn": (10, "-af afftdn=nr=20:nf=-35:tn=1"),
    "anlmdn": (10, "-af anlmdn=s=1"),
    "afwtdn": (10, "-af afwtdn=sigma=0.01:samples=2048"),
    "gate": (15, "-af agate=threshold=0.03:ratio=8:range=0.01"),
    "gain control": (15, "-af dynaudnorm=f=50:g=5:m=30"),
    "clipping": (25, "-af volume=20,asoftclip=hard"),
    "thin": (25, "-af highpass=800,highpass=800"),
    "muffled": (25, "-af lowpass=1500,lowpass=1500"),
    "echo": (25, "-af aecho=0.8:0.8:120:0.3"),
    "dropouts": (25, "-af aeval=val(0)*gt(mod(t\\,0.23)\\,0.02)"),
    "clock drift": (15, "-af asetrate=16016"),
    "8 bits": (25, "-c:a pcm_u8 -f wav"),
    "mp3": (20, "-b:a 16k -f mp3"),
    "opus": (20, "-c:a libopus -b:a 8k -f ogg"),
    "speex": (20, "-c:a libspeex -b:a 10k -f ogg"),
    "gsm": (20, "-ar 8000 -c:a libgsm_ms -f wav"),
    "equaliser": (25, "-af bass=g=-9:f=300,equalizer=f=2500:g=8,treble=g=-6:f=5000"),
}


def ffmpeg(data: bytes, given: str, wanted: str) -> bytes:
    line = f"ffmpeg -v error {given} -i - {wanted} -".split()
    return subprocess.run(line, input=data, stdout=subprocess.PIPE, check=True).stdout


def processed(wave: torch.Tensor, options: str) -> torch.Tensor:
    data = wave.numpy().tobytes()
    if options.startswith("-af"):
        data = ffmpeg(data, RAW, f"{options} {RAW}")
    else:
        data = ffmpeg(ffmpeg(data, RAW, options), "", RAW)
    return torch.frombuffer(bytearray(data), dtype=torch.float32)


def program(options: str):
    return deployed.remembering(lambda wave: processed(LEVEL * wave / wave.std(), options))


def main(model: str = recognisers.DEFAULT) -> None:
    task = "dictation-5k" if model == recognisers.DEFAULT else "dictation-open"
    (part,), noises = tasks.parts(SIDE, task), cycle(corpus.SPLIT["noises"][SIDE])
    said, own = (
        [(read_audio(one.clean), one.text) for one in recordings]
        for recordings in (part.recordings, tasks.users_speech(SIDE, "dictation"))
    )
    cases = {
        name: {"lm": part.lm, "noise": next(noises), "snr": snr, "denoiser": program(options)}
        for name, (snr, options) in PROGRAMS.items()
    }
    judge("outside", model, cases, said, own)


if __name__ == "__main__":
    main(*sys.argv[1:])
