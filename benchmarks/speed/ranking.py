"""Time ``asrperf rank-lms`` on a 20,000-word trigram, beside decoding as many words with it."""

import pocketsphinx

from benchmarks import corpus, tasks
from benchmarks.speed import inputs, timing
from speechbrain_asrperf.audio.io import read_audio

TOKENS = 100_000


def main() -> None:
    lm, text = tasks.language_model("test", "20k"), inputs.text(TOKENS)
    decoder = pocketsphinx.Decoder(lm=str(lm), loglevel="FATAL")
    sample = corpus.speech("test", "librispeech_test_clean")[::6]
    decoding = sum(timing.decoding_seconds(decoder, read_audio(one.clean)) for one in sample)
    decoding *= TOKENS / sum(len(one.text.split()) for one in sample)
    ours = timing.medians({"": lambda: timing.command("rank_lms", lms=[lm], text=text)})[""]
    row = {"seconds": ours, "decoding_seconds": decoding, "times_sooner": decoding / ours}
    timing.save("ranking", [{name: round(x, 1) for name, x in row.items()}])


if __name__ == "__main__":
    main()
