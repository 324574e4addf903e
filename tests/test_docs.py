"""The examples in the docs run, on small stand-ins for the files that they name. Links hold."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pocketsphinx
import pytest
import torch

from speechbrain_asrperf.cli.main import main
from tests.conftest import INPUTS, ROOT, noisy, write, write_lines, write_speech

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_THE_DATA_FOLDER = ("benchmarks", "recipes", "speed")
RECOGNISER = """
import csv, sys
for row in csv.DictReader(open(sys.argv[1] + "/../manifest.csv")):
    print(row["ID"], row["wrd"] * (len(row["wrd"]) < float(row["snr"] or 99) / 3 + 3))
"""


def examples(page):
    return re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def folder(tmp_path, monkeypatch, spoken_words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    speech = spoken_words[:12]
    write_speech(tmp_path / "speech", speech)
    rows = [f"u{n},speech/u{n}.wav,{text}" for n, (_, text) in enumerate(speech)]
    write_lines(tmp_path / "valid.csv", ["ID,wav,wrd", *rows])
    write(tmp_path / "cafe.flac", noisy(torch.zeros(32000)), subtype="PCM_16")
    for name in ("commands", "candidates"):
        write_lines(tmp_path / f"{name}.txt", [text for _, text in speech])
    write_lines(tmp_path / "wordings.txt", ["lights on | brighten", "lights off | darken"])
    write_lines(tmp_path / "sample.txt", [(INPUTS / "text/clean.txt").read_text(), "the dog sat"])
    for name in ("novels", "wikipedia", "queries"):
        shutil.copy(INPUTS / "lm" / "clean.arpa", f"{name}.arpa")
    for name in ("my-model", "results/an4/model"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).symlink_to(pocketsphinx.get_model_path("en-us/en-us"))
    write_lines(tmp_path / "my-denoiser", ["#!/bin/sh", 'cp -r "$1" "$2"']).chmod(0o755)
    write_lines(tmp_path / "my-recogniser", ["#!/usr/bin/env python", RECOGNISER]).chmod(0o755)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and not page.name.startswith(NEED_THE_DATA_FOLDER)],
    ids=lambda page: page.name,
)
def test_examples_run(page, folder, capsys):
    for language, block in examples(page):
        if language == "python":
            exec(block, {})
        for line in re.findall(r"^\$ (?!scripts/run|pip )(.*)", block, re.M):
            if line.startswith("asrperf "):
                assert main(shlex.split(line)[1:]) == 0, (line, capsys.readouterr().err)
                assert capsys.readouterr().out.strip(), line
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_benchmarks_exist(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]
    for module in re.findall(r"python -m (benchmarks[a-z_.]+)[ `\n]", page.read_text()):
        assert (ROOT / module.replace(".", "/")).with_suffix(".py").exists(), module
