"""Time every job, on a small and a large input, as a command and as a Python call.

The training hooks follow. Last comes the start-up of two small commands, beside a bare import.
"""

import shutil
import string
import sys
from functools import partial
from itertools import cycle

import soundfile
import torch

import speechbrain_asrperf as asrperf
from benchmarks import corpus, tasks
from benchmarks.speed import inputs, timing
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio, resample
from speechbrain_asrperf.estimation.rows import read_rows

OUT = inputs.FOLDER / "out"


def hour() -> dict:
    """Write an hour of speech in stereo at 48 kHz, with and without noise."""
    speech = corpus.speech("test", "librispeech_test_clean")
    minute = torch.cat([read_audio(one.clean) for one in speech[:30]])[: 60 * SAMPLE_RATE]
    folders = {side: inputs.FOLDER / f"hour-{side}" for side in ("clean", "noisy")}
    for level, folder in zip((0, 0.01), folders.values(), strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        wave = resample(minute + level * torch.randn_like(minute), SAMPLE_RATE, 48_000)
        with soundfile.SoundFile(folder / "talk.wav", "w", 48_000, 2) as file:
            for _ in range(60):
                file.write(wave[:, None].repeat(1, 2).numpy())
    return folders


def clips():
    """Write an hour of noisy speech, an utterance to a file."""
    (folder := inputs.FOLDER / "clips").mkdir(parents=True, exist_ok=True)
    samples = 0
    for number, one in enumerate(cycle(corpus.speech("test", "librispeech_test_clean"))):
        wave = (clean := read_audio(one.clean)) + 0.01 * torch.randn_like(clean)
        soundfile.write(folder / f"{number}.wav", wave.numpy(), SAMPLE_RATE)
        if (samples := samples + len(wave)) >= 3600 * SAMPLE_RATE:
            return folder


def talk():
    chosen = corpus.speech("test", "librispeech_test_clean")
    wave = torch.cat([read_audio(one.clean) for one in chosen])
    soundfile.write(inputs.FOLDER / "talk.wav", wave.numpy(), SAMPLE_RATE)
    return inputs.lines("talk.tsv", ["path\ttext", f"talk.wav\t{' '.join(x.text for x in chosen)}"])


def speech(count: int):
    chosen = corpus.speech("test", "librispeech_test_clean")[:count]
    rows = (f"{one.clean}\t{one.text}" for one in chosen)
    return inputs.lines(f"{count}-utterances.tsv", ["path\ttext", *rows])


def jobs() -> list[tuple[str, str, dict]]:
    cafe = {"noise": corpus.data().folder / "noise" / "cafe.flac", "snr": 10}
    words, sweep = inputs.word_list, cafe | {"snr": [20, 15, 10, 5, 0]}
    pair, listed = hour(), {"words": words(50)}
    found = [
        ("estimate", "an hour-long pair", pair | listed),
        ("estimate", "an hour-long field recording", {"noisy": pair["noisy"]} | listed),
        ("estimate", "an hour of short field recordings", {"noisy": clips()} | listed),
        ("estimate", "one transcribed recording of 21 minutes", cafe | listed | {"speech": talk()}),
    ]
    for name in ("digits", "dictation-small"):
        (part,) = tasks.parts("test", name)
        text = inputs.lines(f"{name}.txt", (one.text for one in part.recordings))
        size = f"a language model of {len(part.task().model.words)} words"
        found.append(("estimate", size, cafe | {"lm": part.lm, "text": text}))
    for entries, tokens, size, utterances in ((50, 1000, "5k", 5), (5000, 100_000, "20k", 50)):
        lm, text = tasks.language_model("test", size), inputs.text(tokens)
        listed, language = f"{entries:,} entries", f"{size} trigram, {tokens:,} tokens"
        said, spoken = speech(utterances), f"{utterances} utterances"
        names = list(inputs.sounds(entries))
        threes = (" | ".join(names[at : at + 3]) for at in range(0, entries, 3))
        found += [
            ("estimate", listed, cafe | {"words": words(entries)}),
            ("estimate", language, cafe | {"lm": lm, "text": text}),
            ("simulate", f"{spoken}, 5 SNRs", sweep | {"speech": said, "out": OUT / "pairs"}),
            ("measure", spoken, cafe | {"speech": said, "lm": tasks.language_model("test", "5k")}),
            ("extract", spoken, {"speech": said, "out": OUT / "phones.npz"}),
            ("perplexity", language, {"lm": lm, "text": text}),
            ("confusions", listed, {"words": words(entries), "report": OUT / "page.html"}),
            ("choose_wording", listed, {"words": inputs.lines(f"{entries}-ways.txt", threes)}),
            ("wake_words", f"50 entries, {tokens:,} tokens", {"words": words(50), "text": text}),
            ("rank_lms", language, {"lms": [lm], "text": text}),
            ("rank_lms", f"{language}, {spoken}", {"lms": [lm], "text": text, "speech": said}),
            ("tune_lm", language, {"lms": [lm], "text": text, "out": OUT / "tuned.arpa"}),
            ("grow_vocab", language, {"lm": lm, "text": text}),
        ]
    for model in ("whisper", "pocketsphinx"):
        size = f"{len(read_rows(rows := corpus.RESULTS / model / 'rows-fit.csv'))} rows"
        found.append(("calibrate", size, {"rows": [rows], "out": OUT / "fit.json"}))
    return sorted(found, key=lambda job: job[0])


def hooks(count: int, device: str = "cpu") -> dict:
    """Return a validation stage of so many utterances, in batches of 8, for each hook."""
    lengths, letters = torch.ones(8), ["<blank>", "|", "'", *string.ascii_uppercase]
    said = [" ".join(words[:12]) for words in corpus.sentences("wikipedia") if len(words) > 11]
    clean = torch.randn(8, 5 * SAMPLE_RATE) * (torch.arange(5 * SAMPLE_RATE) % 16000 > 4000)
    clean, frames = clean.to(device), torch.randn(8, 250, 29, device=device)
    heard = (clean + 0.1 * torch.randn_like(clean)).requires_grad_()
    batches = [[str(first + n) for n in range(8)] for first in range(0, count, 8)]
    task = {"model": "pocketsphinx/en-us", "words": inputs.word_list(50)}
    logits = torch.randn(8, 20, 5000, device=device, requires_grad=True)
    targets = torch.randint(5000, (8, 20), device=device)

    def stage(stats, arguments) -> None:
        for ids in batches:
            stats.append(ids, *arguments(ids), lengths)
        stats.summarize()

    def train(loss, *arguments) -> None:
        for _ in batches:
            loss(*arguments, lengths).backward()

    return {
        "EstimatedAccuracyStats": lambda: stage(
            asrperf.EstimatedAccuracyStats(**task), lambda _: (heard, clean)
        ),
        "AcousticPerplexityStats": lambda: stage(
            asrperf.AcousticPerplexityStats(letters, 0),
            lambda ids: (frames, [said[int(key)] for key in ids]),
        ),
        "CepstralDistanceLoss": partial(train, asrperf.CepstralDistanceLoss(), heard, clean),
        "EstimatedAccuracyLoss": partial(
            train, asrperf.EstimatedAccuracyLoss(**task), heard, clean
        ),
        "SAWER": partial(train, asrperf.SAWER(list(inputs.sounds(5000))), logits, targets),
    }


def start_up() -> None:
    small = {"words": inputs.word_list(50)}
    seconds = timing.medians(
        {
            "import": partial(timing.process, sys.executable, "-c", "import torch, torchaudio"),
            "confusions": partial(timing.command, "confusions", **small),
            "estimate": partial(timing.command, "estimate", noise="babble", snr=10, **small),
        }
    )
    rows = [
        {"job": name, "seconds": round(x, 2), "ratio": round(x / seconds["import"], 2)}
        for name, x in seconds.items()
    ]
    timing.save("start-up", rows)


def main() -> None:
    rows = []
    for name, size, options in jobs():
        shutil.rmtree(OUT, ignore_errors=True)
        call = partial(getattr(asrperf, name), **options)
        if not rows or rows[-1]["job"] != name:  # Import, compile and cache.
            call()
            shutil.rmtree(OUT, ignore_errors=True)
        row = {"job": name, "input": size, "call": round(timing.seconds_of(call), 2)}
        shutil.rmtree(OUT, ignore_errors=True)
        seconds, gigabytes = timing.command(name, **options)
        rows.append(row | {"command": seconds, "gigabytes": gigabytes})
    for count in (16, 800):
        for name, seconds in timing.medians(hooks(count), 3).items():
            rows.append({"job": name, "input": f"{count} utterances", "call": round(seconds, 2)})
    timing.save("interfaces", rows)
    start_up()


if __name__ == "__main__":
    main()
