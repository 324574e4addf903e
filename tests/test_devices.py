"""Every job gives on a GPU what it gives on the CPU."""

import dataclasses
import json
import subprocess
import sys

import pytest
import speechbrain as sb
import torch
from speechbrain.dataio.batch import PaddedBatch

import speechbrain_asrperf as asrperf
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.frontends.registry import load_denoiser
from tests import models
from tests.conftest import INPUTS, ROOT, STORED, needs_a_card, noisy
from tests.test_speechbrain_models import LETTERS, LINES, LM, TEXT, spell, wav2vec2  # noqa: F401
from tests.test_training import ENCODER, TASK, enhancement, nearly, padded
from tests.test_whisper import TINY, pipeline  # noqa: F401

pytestmark = needs_a_card
WORDS, NOISE = INPUTS / "words" / "clean.txt", {"noise": "babble", "snr": 10}
LANGUAGE = {"lm": LM, "text": TEXT}
JOBS = {
    "list": ("confusions", {"words": WORDS, "against": TEXT}),
    "list in noise": ("confusions", {"words": WORDS, **NOISE}),
    "edit costs": ("confusions", {"edit_costs": "model", **LANGUAGE}),
    "n-grams": ("confusions", LANGUAGE),
    "binary": ("confusions", {"lm": STORED / "trie.bin", "text": TEXT}),
    "rehearsal": ("estimate", {"words": WORDS, **NOISE}),
    "dictation": ("estimate", {"denoiser": ["none", "wiener"], **LANGUAGE, **NOISE}),
    "cepstral": ("estimate", {"method": "cepstral", "denoiser": ["none", "afe"], **NOISE}),
    "ranking": ("rank_lms", {"lms": [LM], "text": TEXT, **NOISE}),
    "tuning": ("tune_lm", {"lms": [LM], "text": TEXT, "out": "tuned.arpa"}),
    "growing": ("grow_vocab", {"lm": LM, "text": ["the elephant sat", "a camel sat"]}),
    "wording": ("choose_wording", {"words": ["on | enable", "off | disable", "go | start"]}),
    "wake words": ("wake_words", {"words": ["cap", "computer"], "text": TEXT}),
}


def flat(value, path=""):
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}


def close_to(value):
    items = flat(value).items()
    return {k: pytest.approx(x, 1e-3, 1e-4) if isinstance(x, float) else x for k, x in items}


def assert_alike(job):
    """Run `job` for each device. Only the second run may use the card, and it must."""

    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    before, expected = allocations(), close_to(job("cpu"))
    assert allocations() == before
    assert flat(job("cuda")) == expected
    assert allocations() > before


@pytest.mark.parametrize("job", JOBS)
def test_jobs(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, options = JOBS[job]
    assert_alike(lambda device: getattr(asrperf, name)(**options, device=device))


@pytest.mark.parametrize("kind", ["letters", "pieces"])
def test_speechbrain_recognisers(kind, tmp_path):
    if kind == "letters":
        model, speak = models.ctc_model(tmp_path, LETTERS, blank=3), spell
    else:
        pieces = models.piece_model(model := tmp_path / "pieces", LINES * 5)

        def speak(line):
            return models.tone_speech([0, *(x for n in pieces.encode(line) for x in (n, 0))])

    options = {"model": model, "speech": [(noisy(speak(x), 0.1), x) for x in LINES], **LANGUAGE}
    assert_alike(lambda device: asrperf.confusions(**options, device=device))
    assert_alike(lambda device: asrperf.measure(**options, device=device))


def test_wav2vec2(wav2vec2, sentences):  # noqa: F811
    cpu, card = (load_recogniser(wav2vec2, device=device) for device in ("cpu", "cuda"))
    wave = noisy(sentences[0][0])

    assert card.name == cpu.name
    torch.testing.assert_close(card.frame_scores(wave), cpu.frame_scores(wave), atol=0.02, rtol=0)


def test_whisper(pipeline, sentences):  # noqa: F811
    cpu, card = (load_recogniser(TINY, device=device) for device in ("cpu", "cuda"))
    speech = [(noisy(wave), text.split()) for wave, text in sentences[:3]]

    chances = card.token_chances(speech), cpu.token_chances(speech)
    torch.testing.assert_close(*chances, atol=0, rtol=0.02)
    assert_alike(lambda device: asrperf.measure(model=TINY, speech=sentences[:2], device=device))


@pytest.mark.parametrize("write", [models.mask_model, models.sepformer])
def test_speechbrain_denoisers(write, tmp_path, sentences):
    folder, wave = str(write(tmp_path)), noisy(sentences[0][0])
    cpu, card = (load_denoiser(folder, device)(wave) for device in ("cpu", "cuda"))
    assert (card - cpu).norm() < 1e-3 * cpu.norm()


@pytest.mark.parametrize("half", [False, True], ids=["float32", "autocast"])
@pytest.mark.parametrize("moved", [False, True], ids=["left", "moved"])
@pytest.mark.parametrize("name", ["CepstralDistanceLoss", "EstimatedAccuracyLoss", "SAWER"])
def test_losses_and_their_gradients(name, moved, half, sentences):
    """A loss in a recipe's hparams stays on the CPU. One among its modules is moved."""
    if name == "SAWER":
        words = sorted({word for one in probe("words") for word in one.text.split()})
        draw = torch.Generator().manual_seed(0)
        loss, lengths = asrperf.SAWER(words), torch.tensor([1, 0.5])
        given = torch.randn(2, 6, len(words), generator=draw)
        target = torch.randint(len(words), (2, 6), generator=draw)
    else:
        loss = getattr(asrperf, name)(**TASK if name == "EstimatedAccuracyLoss" else {})
        target, lengths = padded([wave for wave, _ in sentences[:3]])
        given = noisy(target.roll(7, 1))

    def value_and_gradient(device):
        x = given.to(device).requires_grad_()
        with torch.autocast(device, enabled=half and device == "cuda"):
            value = (loss.to(device) if moved else loss)(x, target.to(device), lengths)
        assert value.device == x.device
        return value.item(), torch.autograd.grad(value, x)[0].cpu()

    (expected, slope), (value, gradient) = map(value_and_gradient, ("cpu", "cuda"))
    assert value == pytest.approx(expected, rel=1e-4)
    assert (gradient - slope).norm() < 1e-2 * slope.norm()


def test_metrics():
    ids, degraded, clean = enhancement()
    frames, lengths = padded([ENCODER(wave[None])[0] for wave in degraded])

    def summaries(device):
        accuracy = asrperf.EstimatedAccuracyStats(**TASK)
        accuracy.append(ids, *(x.to(device) for x in (padded(degraded)[0], *padded(clean))))
        sawer = asrperf.AcousticPerplexityStats(LETTERS, 3)
        sawer.append(ids, frames.to(device), LINES[:5], lengths.to(device))
        return accuracy.summarize(), sawer.summarize()

    assert summaries("cuda") == tuple(map(nearly, summaries("cpu")))


def test_a_brain_with_the_mixin():
    class Recipe(sb.Brain):
        def compute_forward(self, batch, stage):
            return {"wav": batch.to(self.device).sig.data}

        def compute_objectives(self, predictions, batch, stage):
            return predictions["wav"].sum()

    def summary(device):
        hparams = {"accuracy_stats": lambda: asrperf.EstimatedAccuracyStats(**TASK)}
        scored = type("Scored", (asrperf.EstimatedAccuracyMixin, Recipe), {})
        brain = scored({}, None, hparams, {"device": device})
        brain.evaluate(torch.utils.data.DataLoader(items, 3, collate_fn=PaddedBatch))
        return brain.asrperf_summary

    items = [{"id": x, "sig": y, "clean_sig": z} for x, y, z in zip(*enhancement(), strict=True)]
    assert summary("cuda:0") == nearly(summary("cpu"))


def test_two_processes_share_the_cards(run):
    job = ["confusions", "--words", str(WORDS)]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    line = [*launch, "-m", "speechbrain_asrperf", *job, "--device=cuda", "--json"]

    shared = json.loads(subprocess.run(line, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)

    assert flat(shared) == close_to(run(*job))
