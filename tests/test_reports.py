"""Pages and plots: they show the result's own figures, stand alone, and keep words as text."""

import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from speechbrain_asrperf import (
    InputError,
    calibrate,
    confusions,
    estimate,
    perplexity,
    plot,
    rank_lms,
    write_report,
)
from speechbrain_asrperf.estimation.rows import read_rows, write_rows
from tests.conftest import INPUTS, ROOT, noisy, write_lines

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
WORDS = INPUTS / "words" / "clean.txt"
HOSTILE = "_<script>document.title='run'</script><img src=x>$\\frac{$ 猫"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.texts = [], [], {}
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)


def page_of(path):
    page = Page(path.read_text(encoding="utf-8"))
    assert "svg" in page.tags and not {"script", "img", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    return page


@pytest.fixture(scope="module")
def estimated():
    options = {"noise": "white", "snr": [0, None, 10], "denoiser": "none,wiener"}
    return estimate(words=WORDS, method="cepstral", **options)


def test_accuracy_against_snr(estimated, tmp_path):
    write_report(estimated, tmp_path / "page.html")

    plain = {c.snr: c.accuracy for c in estimated.conditions if c.denoiser == "none"}
    (axes,) = plot(estimated).axes
    assert list(axes.lines[0].get_ydata()) == [plain[0], plain[10], plain[None]]
    best = max(c.accuracy for c in estimated.conditions)
    assert f"from {best:.0f}%" in page_of(tmp_path / "page.html").texts["h1"][0]


def test_pairs_without_an_snr_or_a_calibration(sentences, tmp_path):
    clean = sentences[0][0]
    options = {"clean": [clean], "noisy": [noisy(clean)], "report": tmp_path / "page.html"}

    estimate(model="openai/whisper-base", **options)
    assert "no calibration" in page_of(tmp_path / "page.html").texts["h1"][0]
    estimate(words=WORDS, **options)
    assert "for this audio" in page_of(tmp_path / "page.html").texts["h1"][0]


def test_estimate_against_truth(tmp_path):
    rows = read_rows(ROOT / "benchmarks/results/whisper/rows-fit.csv")[:12]
    write_rows(tmp_path / "rows.csv", rows)

    result = calibrate(tmp_path / "rows.csv", tmp_path / "c.json", report=tmp_path / "page.html")

    assert list(plot(result).axes[0].lines[1].get_xdata()) == [max(x.accuracy, 0) for x in rows]
    assert f"{result.rmse:.1f} points" in page_of(tmp_path / "page.html").texts["h1"][0]


def test_the_confusion_map_and_the_ranking(run, tmp_path):
    page = tmp_path / "page.html"
    run("confusions", "--words", WORDS, "--report", page)
    assert "“right” heard as “write”" in page_of(page).texts["h1"][0]
    result = confusions(words=WORDS)
    assert plot(result).axes[0].collections[0].get_array()[0, 1] == result.pairs[0].probability

    run("rank-lms", INPUTS / "lm/unigram_only.arpa", LM, "--text", TEXT, "--report", page)
    assert page_of(page).texts["h1"][0].startswith("clean.arpa should decode best")
    (model,) = (result := rank_lms(LM, TEXT)).models
    assert list(plot(result).axes[0].lines[0].get_xdata()) == [model.low, model.high]


@pytest.fixture
def hostile_page(estimated, tmp_path):
    conditions = [replace(c, noise=HOSTILE, denoiser=HOSTILE[-30:]) for c in estimated.conditions]
    named = [c if c.snr is not None else replace(c, noise=None) for c in conditions]
    write_report(replace(estimated, conditions=named, warnings=[HOSTILE]), tmp_path / "page.html")
    return tmp_path / "page.html"


def test_users_words_stay_text(hostile_page):
    texts = page_of(hostile_page).texts
    assert HOSTILE in texts["td"] and HOSTILE in texts["p"] and HOSTILE[-30:] in texts["text"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_runs_nothing(hostile_page, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{x}" for x in flags.split()), f"--user-data-dir={tmp_path / 'p'}"]

    shown = subprocess.run([*command, hostile_page.as_uri()], capture_output=True, timeout=120)

    page = Page(shown.stdout.decode())
    assert page.texts["title"] == ["Estimated accuracy"] and HOSTILE in page.texts["td"]


def test_a_report_never_replaces_an_input(refusal, tmp_path):
    words = write_lines(tmp_path / "words.txt", ["on", "off"])

    assert "also an input" in refusal("confusions", "--words", words, "--report", words)
    assert "cannot write" in refusal("confusions", "--words", words, "--report", words / "x.html")
    assert words.read_text() == "on\noff\n"
    with pytest.raises(InputError, match="have plots"):
        plot(perplexity(words=words))
