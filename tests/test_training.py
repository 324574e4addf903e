"""Metrics, losses and mixins in training."""

import io
import json
import math
import subprocess
import sys

import pytest
import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.dataio.batch import PaddedBatch
from torch.nn.utils.rnn import pad_sequence

from speechbrain_asrperf import (
    AcousticPerplexityMixin,
    AcousticPerplexityStats,
    CepstralDistanceLoss,
    EstimatedAccuracyLoss,
    EstimatedAccuracyMixin,
    EstimatedAccuracyStats,
    InputError,
    confusions,
    estimate,
)
from speechbrain_asrperf.training import acoustic_stats
from tests import models
from tests.conftest import INPUTS, ROOT, noisy
from tests.test_speechbrain_models import LETTERS, LINES, LM, TEXT, spell

TASK = {"model": "pocketsphinx/en-us", "words": INPUTS / "words" / "clean.txt"}
ENCODER = models.ToneEncoder(len(LETTERS))


def padded(waves):
    batch = pad_sequence(list(waves), batch_first=True, padding_value=3)
    return batch, torch.tensor([len(wave) for wave in waves]) / batch.shape[1]


def nearly(summary):
    return {k: v if isinstance(v, str) else pytest.approx(v, rel=1e-4) for k, v in summary.items()}


def enhancement(count=5):
    """Return IDs, degraded and clean waveforms. The last is the noisiest."""
    cleans = [spell(line) for line in LINES[:count]]
    cleans = [torch.nn.functional.pad(wave, (1600, 1600)) for wave in cleans]
    return (
        [f"u{n}" for n in range(count)],
        [noisy(x, 0.001 * 2**n) for n, x in enumerate(cleans)],
        cleans,
    )


def filled(indices):
    """Return both metrics, fed with the numbered utterances in one padded batch."""
    ids, degraded, clean = ([items[n] for n in indices] for items in enhancement())
    accuracy, sawer = EstimatedAccuracyStats(**TASK), AcousticPerplexityStats(LETTERS, 3)
    accuracy.append(ids, padded(degraded)[0], *padded(clean))
    log_probs, lengths = padded([ENCODER(noisy(spell(LINES[n]), 0.1)[None])[0] for n in indices])
    sawer.append(ids, log_probs, [LINES[n] for n in indices], lengths)
    return accuracy, sawer


def test_accuracy_stats_agree_with_estimate():
    _, degraded, clean = enhancement()
    (expected,) = estimate(clean=clean, noisy=degraded, method="cepstral", **TASK).conditions
    stats, stream = filled(range(5))[0], io.StringIO()

    summary = stats.summarize()
    stats.write_stats(stream)

    assert [summary[name] for name in ("accuracy", "low", "cd_speech")] == pytest.approx(
        [expected.accuracy, expected.low, expected.cd_speech], rel=1e-4
    )
    assert stats.ids == ["u4", "u3", "u2", "u1", "u0"] and summary["worst_id"] == "u4"
    assert "Worst utterances:\n  u4" in stream.getvalue()


def test_sawer_stats_agree_with_confusions(tmp_path):
    speech = [(noisy(spell(line), 0.1), line) for line in LINES]
    model = models.ctc_model(tmp_path, LETTERS, blank=3)
    expected = confusions(model=model, speech=speech, lm=LM, text=TEXT)
    log_probs, lengths = padded([ENCODER(wave[None])[0] for wave, _ in speech])
    tokens = [
        torch.tensor([LETTERS.index(c) for c in line.upper().replace(" ", "|")]) for line in LINES
    ]
    by_words, by_tokens = (AcousticPerplexityStats(LETTERS, blank_index=3, lm=LM) for _ in range(2))

    by_words.append(LINES, log_probs, LINES, lengths)
    by_tokens.append(LINES, log_probs, padded(tokens)[0], lengths, padded(tokens)[1])

    for stats in (by_words, by_tokens):
        assert stats.summarize("sawer") == pytest.approx(expected.sawer, rel=1e-4)
        assert stats.summarize("acoustic_perplexity") == pytest.approx(expected.acoustic_perplexity)
    assert "bat" in by_words.summarize("worst_id")  # B lies next to C, and "cat" is likelier.

    edited = AcousticPerplexityStats(LETTERS, 3, lm=LM, edit_costs="model")
    edited.append(LINES, log_probs, LINES, lengths)
    by_edits = confusions(model=model, speech=speech, lm=LM, text=TEXT, edit_costs="model").sawer
    assert edited.summarize("sawer") == pytest.approx(by_edits, rel=1e-4) != expected.sawer


def test_sawer_falls_as_a_model_sharpens():
    sawers = []
    for sharpness in (0.1, 0.5, 1):
        stats = AcousticPerplexityStats(LETTERS, 3)
        for line in LINES:
            stats.append([line], sharpness * ENCODER(spell(line)[None]), [line])
        sawers.append(stats.summarize("sawer"))
    assert sawers[0] > 2 * sawers[1] > 4 * sawers[2]


def test_padding_batches_and_autocast_change_nothing(monkeypatch):
    monkeypatch.setattr(acoustic_stats, "KAPPA_UTTERANCES", 3)
    whole, merged = filled(range(5)), filled([4])
    for n in (3, 2, 1, 0, 1):
        for stats, single in zip(merged, filled([n]), strict=True):
            stats.summarize()  # A summary must not go stale.
            stats._keep(f"u{n}", single._records[f"u{n}"])
    ids, degraded, clean = enhancement()
    cast = EstimatedAccuracyStats(**TASK)
    with torch.autocast("cpu", torch.bfloat16):
        cast.append(ids, padded(degraded)[0], *padded(clean))
        assert cast.summarize() == whole[0].summarize()

    for stats, expected in zip(merged, whole, strict=True):
        assert stats.summarize() == nearly(expected.summarize())


def test_two_processes_give_the_result_of_one(tmp_path):
    script = """if True:
        import io, json, sys, torch
        from tests.test_training import filled
        rank, folder = int(sys.argv[1]), sys.argv[2]
        store = f"file://{folder}/store"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        metrics = filled([[0, 2, 4], [1, 3, 0]][rank])  # A sampler repeats one to even up.
        for stats in metrics * (rank == 0):
            stats.write_stats(io.StringIO())
        print(json.dumps([stats.summarize() for stats in metrics]))
        torch.distributed.destroy_process_group()
    """
    expected = [nearly(stats.summarize()) for stats in filled(range(5))]
    commands = ([sys.executable, "-c", script, str(rank), str(tmp_path)] for rank in range(2))
    ranks = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for command in commands]

    for rank in ranks:
        assert json.loads(rank.communicate(timeout=200)[0].splitlines()[-1]) == expected


@pytest.mark.parametrize("value", [0, math.nan, math.inf, 1e30])
def test_summaries_stay_finite_built_in_floats(value):
    accuracy, sawer = EstimatedAccuracyStats(**TASK), AcousticPerplexityStats(LETTERS, 3)
    summaries = [accuracy.summarize(), sawer.summarize()]
    accuracy.append(["u"], torch.full((1, 8000), value), spell("the cat")[None, :8000])
    sawer.append(["u"], torch.full((1, 40, len(LETTERS)), value), ["the cat"])

    for summary in [*summaries, accuracy.summarize(), sawer.summarize()]:
        assert all(
            type(x) is str or (type(x) is float and math.isfinite(x)) for x in summary.values()
        )


def test_the_recogniser_must_be_named(tmp_path):
    with pytest.raises(InputError, match="one recogniser"):
        EstimatedAccuracyStats(words=TASK["words"])
    with pytest.raises(InputError, match="no calibration"):
        EstimatedAccuracyLoss(model=models.ctc_model(tmp_path, LETTERS, blank=3))


@pytest.mark.parametrize("make", [CepstralDistanceLoss, lambda: EstimatedAccuracyLoss(**TASK)])
class TestLosses:
    def test_gradcheck(self, make, sentences):
        clean = torch.stack([sentences[n][0][3000:6000] for n in range(2)]).double()
        degraded = noisy(clean.roll(7, 1), 0.003).requires_grad_()
        assert torch.autograd.gradcheck(
            lambda x: make()(x, clean, torch.tensor([1, 0.8])), degraded, fast_mode=True
        )

    @pytest.mark.parametrize("gains", [(0, 1), (1, 0), (0, 0), (1e-12, 1)])
    def test_gradients_are_finite_on_silence(self, make, gains, sentences):
        degraded, clean = (gain * sentences[0][0][None] for gain in gains)
        loss = make()(degraded.requires_grad_(), clean)
        assert loss.isfinite() and torch.autograd.grad(loss, degraded)[0].isfinite().all()

    def test_a_step_removes_noise(self, make, sentences):
        clean = sentences[0][0][None]
        level = torch.tensor(0.005, requires_grad=True)
        loss = make()
        loss(noisy(clean, level), clean).backward()
        assert level.grad > 0 and all(parameter.grad is None for parameter in loss.parameters())


class Recipe(sb.Brain):
    """Like SpeechBrain's templates, its hooks never call super(). It improves, then worsens."""

    def compute_forward(self, batch, stage):
        level = (0.2, 0.001, 0.05)[self.hparams.counter.current - 1]
        degraded = noisy(batch.sig.data, level)
        return {"wav": degraded, "hidden": self.modules.encoder(degraded * (1 - 3 * level))}

    def compute_objectives(self, predictions, batch, stage):
        return 0 * predictions["hidden"].sum()

    def on_stage_start(self, stage, epoch=None):
        pass

    def on_stage_end(self, stage, stage_loss, epoch=None):
        if stage == sb.Stage.VALID:
            self.checkpointer.save_and_keep_only(
                meta=self.asrperf_summary | {"epoch": epoch}, **self.keys
            )


@pytest.mark.parametrize(
    ("mixin", "keys"),
    [
        (EstimatedAccuracyMixin, {"max_keys": ["accuracy"]}),
        (AcousticPerplexityMixin, {"min_keys": ["sawer"]}),
    ],
)
def test_mixins_log_and_choose_checkpoints(mixin, keys, tmp_path):
    hparams = load_hyperpyyaml(f"""
accuracy_stats: !name:speechbrain_asrperf.EstimatedAccuracyStats
  model: pocketsphinx/en-us
  words: {TASK["words"]}
sawer_stats: !name:speechbrain_asrperf.AcousticPerplexityStats
  tokenizer: {json.dumps(LETTERS)}
  blank_index: 3
counter: !new:speechbrain.utils.epoch_loop.EpochCounter [3]
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger [{tmp_path}/log.txt]
""")
    items = [
        {"id": line, "sig": spell(line), "clean_sig": spell(line), "words": line} for line in LINES
    ]
    loader = torch.utils.data.DataLoader(items, 3, collate_fn=PaddedBatch)
    checkpointer = sb.utils.checkpoints.Checkpointer(tmp_path / "save")
    modules = {"encoder": ENCODER, "ctc_lin": torch.nn.Identity()}
    brain = type("Scored", (mixin, Recipe), {"keys": keys})(
        modules, lambda p: torch.optim.SGD(p, 0), hparams, {"device": "cpu"}, checkpointer
    )

    brain.fit(hparams["counter"], loader, loader, progressbar=False)

    assert (
        checkpointer.find_checkpoint(**{name[:-1]: key for name, (key,) in keys.items()}).meta[
            "epoch"
        ]
        == 2
    )
    assert (tmp_path / "log.txt").read_text().count(f"valid {next(iter(keys.values()))[0]}:") == 3
