"""Fixtures that several test files use."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.mixing import reverberate
from speechbrain_asrperf.cli.main import main

ROOT = Path(__file__).parent.parent
INPUTS = ROOT / "tests" / "inputs"
STORED = ROOT / "tests" / "stored"
SHARED = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ASRPERF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def sentences():
    """Some of the probe's sentences, as ``(waveform, text)``."""
    return [(read_audio(one.clean), one.text) for one in probe("sentences")[:12]]


@pytest.fixture(scope="session")
def spoken_words():
    """Some of the probe's words, as ``(waveform, text)``."""
    return [(read_audio(one.clean), one.text) for one in probe("words")[::4]]


@pytest.fixture
def run(capsys):
    """Run the command with ``--json``, and return its document."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail as bad input does, and return its message."""

    def refusal(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert (status, out) == (2, "")
        assert err.count("asrperf: error:") == 1
        return err

    return refusal


def noisy(wave, level=0.01, seed=0):
    return wave + level * torch.randn(wave.shape, generator=torch.Generator().manual_seed(seed))


def in_a_hall(speech):
    tail = noisy(torch.zeros(SAMPLE_RATE), 0.06) * torch.logspace(0, -3, SAMPLE_RATE)
    response = torch.cat([torch.ones(1), tail])
    return [(reverberate(wave, response), text) for wave, text in speech]


def write(path, wave, rate=16000, subtype="FLOAT"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.asarray(wave), rate, subtype)
    return path


def word_loop(path, words):
    lines = ["-99 <s>", *(f"{-np.log10(len(words) + 1)} {word}" for word in (*words, "</s>"))]
    return write_lines(path, ["\\data\\", f"ngram 1={len(lines)}", "\\1-grams:", *lines, "\\end\\"])


def write_speech(folder, speech):
    """Write ``(waveform, text)`` pairs as a folder with transcripts."""
    for number, (wave, _) in enumerate(speech):
        write(folder / f"u{number}.wav", wave)
    rows = "".join(f"u{number}.wav\t{text}\n" for number, (_, text) in enumerate(speech))
    (folder / "transcripts.tsv").write_text("path\ttext\n" + rows, encoding="utf-8")
    return folder


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
