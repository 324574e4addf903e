"""Readers neither crash nor hang on damaged files, and read any layout of a sound one."""

import csv
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pocketsphinx
import pytest

from speechbrain_asrperf import InputError, perplexity
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.language.arpa import read_arpa
from speechbrain_asrperf.language.lexicon import ARPABET, read_lexicon
from speechbrain_asrperf.language.task import read_language_model
from speechbrain_asrperf.tables import read_table, write_table
from tests.conftest import INPUTS, STORED

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"


@pytest.mark.parametrize(
    "source", [LM, INPUTS / "lm" / "gzipped.arpa.gz", INPUTS / "lexicon" / "clean.dict"]
)
def test_damaged_files_load_or_are_refused(source, tmp_path):
    draw, data, refused = random.Random(0), source.read_bytes(), 0
    for _ in range(300):
        at = draw.randrange(len(data))
        junk = draw.choice([b"", b"\n", b"\\", b" nan ", b"\xff", b"9" * 30, b"\t", b"<s>", b"inf"])
        (path := tmp_path / source.name).write_bytes(
            data[:at] + junk + data[at + draw.randrange(40) :]
        )
        try:
            if source.suffix == ".dict":
                assert read_lexicon(path, ARPABET)
            else:
                assert not np.isnan(read_language_model(path).log_probs([["the", "cat"]])).any()
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("name", ["probing.bin", "trie.bin", "sphinx.bin"])
def test_a_binary_model_that_was_not_copied_whole_is_refused(name, tmp_path):
    path, draw = tmp_path / name, random.Random(0)
    if name == "sphinx.bin":
        model = pocketsphinx.NGramModel.readfile(str(LM))
        model.write(str(path), model.str_to_type("bin"))
    else:
        shutil.copy(STORED / name, path)
    data = path.read_bytes()
    assert perplexity(lm=path, text=TEXT).perplexity == pytest.approx(5.4427, rel=1e-3)

    for at in [*draw.sample(range(len(data)), 40), *range(len(data) - 70, len(data))]:
        (path := tmp_path / f"{at}.bin").write_bytes(data[:at])
        with pytest.raises(InputError, match=path.name):
            perplexity(lm=path, text=TEXT)


@pytest.mark.parametrize("name", ["mdef", "means", "variances", "transition_matrices"])
def test_a_damaged_sphinx_folder_is_refused(name, tmp_path):
    folder = shutil.copytree(Path(pocketsphinx.get_model_path("en-us/en-us")), tmp_path / "model")
    data, draw = (folder / name).read_bytes(), random.Random(0)
    for at in draw.sample(range(100, len(data) - 100), 3):
        for damaged in [data[:at], data[:at] + b"??" + data[at + 2 :]][: 1 + (name != "mdef")]:
            (folder / name).write_bytes(damaged)
            with pytest.raises(InputError, match=str(folder)):
                load_recogniser(folder)


def laid_out(source, draw, folder):
    """Write a file again, with other gaps and line ends, and perhaps a byte-order mark."""
    text = re.sub("[ \t]+", lambda _: draw.choice([" ", "\t", " \t ", "  "]), source.read_text())
    text = re.sub("\n", lambda _: draw.choice(["\n", "\r\n", " \n", "\n\n"]), text)
    (folder / source.name).write_bytes(text.encode(draw.choice(["utf-8", "utf-8-sig"])))
    return folder / source.name


def test_layout_changes_no_model_or_lexicon(tmp_path):
    draw, lexicon = random.Random(0), INPUTS / "lexicon" / "clean.dict"
    sentences = [line.split() for line in TEXT.read_text().splitlines()]
    expected = read_lexicon(lexicon, ARPABET)
    for _ in range(60):
        model = read_arpa(laid_out(LM, draw, tmp_path))
        assert model.log_probs(sentences).sum() / np.log(10) == pytest.approx(-21.338648)
        assert read_lexicon(laid_out(lexicon, draw, tmp_path), ARPABET) == expected


def test_any_text_survives_a_table_and_never_starts_a_formula(tmp_path):
    draw, path = random.Random(0), tmp_path / "t.csv"
    words = ["".join(draw.choices("=+-@'\",;é字1", k=draw.randint(1, 4))) for _ in range(2000)]
    write_table(path, ["word", "n"], [{"word": word, "n": 1} for word in words])

    assert [row["word"] for _, row in read_table(path)] == words
    assert not any(row[0][0] in "=+-@" for row in csv.reader(path.read_text().splitlines()))
