"""Make the built-in probe speech with three public-domain Piper voices.

Piper is GPL, so it is no dependency of the package. Run this in an environment of its own:

    pip install piper-tts huggingface_hub scipy soundfile
    python scripts/make_probe.py

Piper's synthesis is random, so each run gives a new probe. The shipped calibrations and the
benchmark's features then have to be made again.
"""

from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

HERE = Path(__file__).parent
OUT = HERE.parent / "speechbrain_asrperf" / "data" / "probe"
RATE = 16_000
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
PAUSE_S = 0.25
ROOM_TONE_DB = -50


def load_voice(file: str) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(voice: PiperVoice, text: str, generator: np.random.Generator) -> np.ndarray:
    """Return `text` between two pauses, over a faint room tone as in a real recording."""
    chunks = voice.synthesize(text.capitalize() + ".")
    wave = np.concatenate([chunk.audio_float_array for chunk in chunks])
    wave = scipy.signal.resample_poly(wave, RATE, voice.config.sample_rate)
    sounding = np.flatnonzero(np.abs(wave) > 0.01 * np.abs(wave).max())
    wave = wave[max(sounding[0] - 160, 0) : sounding[-1] + 320]
    wave = np.pad(wave * 0.03 / wave.std(), round(PAUSE_S * RATE))
    tone = scipy.signal.lfilter([1], [1, -0.9], generator.standard_normal(len(wave)))
    return wave + tone * 0.03 * 10 ** (ROOM_TONE_DB / 20) / tone.std()


def main() -> None:
    voices = [(name, load_voice(file)) for name, file in VOICES.items()]
    generator = np.random.default_rng(0)
    for kind in ("sentences", "words"):
        folder = OUT / kind
        folder.mkdir(parents=True, exist_ok=True)
        rows = ["path\tspeaker\ttext"]
        for number, text in enumerate((HERE / f"probe_{kind}.txt").read_text().splitlines()):
            speaker, voice = voices[number % len(voices)]
            name = f"{kind[0]}{number:03}_{speaker}.flac"
            soundfile.write(folder / name, speak(voice, text, generator), RATE, "PCM_16")
            rows.append(f"{name}\t{speaker}\t{text}")
        (folder / "transcripts.tsv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
