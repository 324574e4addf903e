"""The learnt measures of garbling."""

import json

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from speechbrain_asrperf import CepstralDistance, EstimatedAccuracyLoss, Mfcc, estimate
from speechbrain_asrperf.audio.io import resample
from speechbrain_asrperf.distortion import garbling, network
from speechbrain_asrperf.distortion.cepstral import DISTANCES, mean_distances
from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import ROOT, SHARED, STORED, needs_shared_data, noisy

LEARNT = [DISTANCES.index(name) for name in garbling.GARBLED]


def garbled(degraded, clean, **settings):
    """Return the measures of some utterances together."""
    sums = CepstralDistance(**settings).sums
    pooled = sum(sums(d[None], c[None])[0] for d, c in zip(degraded, clean, strict=True))
    return mean_distances(pooled)[LEARNT]


@pytest.fixture(scope="module")
def clean(sentences):
    return [wave for wave, _ in sentences[:6]]


def test_more_noise_garbles_more(clean):
    levels = (0, 0.1, 0.3, 1, 3)
    found = torch.stack([garbled([noisy(x, a * x.std()) for x in clean], clean) for a in levels])

    assert (found.diff(dim=0) > 0).all() and found[0, 1:].max() < 5 and found[-1].min() > 80


@pytest.mark.parametrize(
    "ruin",
    [torch.zeros_like, lambda x: x.flip(0), lambda x: (0.3 * torch.arange(len(x))).sin()],
    ids=["silence", "backwards", "a tone"],
)
def test_what_has_none_of_the_words_is_wholly_garbled(clean, ruin):
    assert garbled([*map(ruin, clean)], clean).min() > 95


def test_ruined_utterances_count_by_their_share(clean):
    silent = [0 * x for x in clean]

    mixed = garbled(clean * 3 + silent, clean * 4)

    expected = 0.75 * garbled(clean, clean) + 0.25 * garbled(silent, clean)
    torch.testing.assert_close(mixed, expected)


def test_other_forms_of_the_same_audio_agree(clean):
    degraded = [noisy(x, 0.5 * x.std()) for x in clean]
    expected = garbled(degraded, clean)

    as_mfccs = garbled(*([*map(Mfcc(), side)] for side in (degraded, clean)))
    at_48k = ([resample(x, 16000, 48000) for x in side] for side in (degraded, clean))

    torch.testing.assert_close(as_mfccs, expected, rtol=0, atol=5)
    torch.testing.assert_close(garbled(*at_48k, sample_rate=48000), expected, rtol=0, atol=2)
    torch.testing.assert_close(garbled(degraded, clean, n_mels=40), expected, rtol=0, atol=5)


def test_padding_changes_no_frame():
    generator = torch.manual_seed(0)
    pictures = [
        torch.randn(frames, 3, 25, generator=generator) for frames in (1, 2, 3, 4, 5, 127, 128, 200)
    ]
    valid = pad_sequence([torch.ones(len(x), dtype=torch.bool) for x in pictures], True)

    together = network.run(pad_sequence(pictures, True, 9.0).movedim(1, 3), valid, garbling.WEIGHTS)

    for x, odds in zip(pictures, together, strict=True):
        alone = network.run(x.movedim(0, 2)[None], valid[-1:, : len(x)], garbling.WEIGHTS)[0]
        torch.testing.assert_close(odds[:, : len(x)], alone, rtol=1e-4, atol=1e-4)


def test_the_loss_has_nothing_to_train_or_to_save_of_the_network():
    loss = EstimatedAccuracyLoss(model="openai/whisper-tiny")

    assert "garbled_whisper" in loss.estimator.inputs
    assert not loss.distance.state_dict() and not any(x.requires_grad for x in loss.parameters())


def test_stored_calibrations_keep_their_meaning():
    """The file is as a release wrote it, and takes all three measures. Never make it again."""
    expected = json.loads((STORED / "expected-1-garbled.json").read_text())

    result = estimate(calibration=STORED / "calibration-1-garbled.json", **expected["options"])

    assert [x.accuracy for x in result.conditions] == pytest.approx(expected["accuracy"], abs=0.1)


@needs_shared_data
def test_the_estimate_follows_whisper_in_unseen_noises():
    rows = read_rows(ROOT / "benchmarks" / "results" / "whisper" / "rows-test.csv")
    plain = [x for x in rows if x.condition.noise and not x.condition.room]
    plain = [x for x in plain if x.condition.denoiser == "none"]

    def estimated(condition):
        noise = SHARED / "noise" / f"{condition.noise}.flac"
        return estimate(model=plain[0].recogniser, noise=noise, snr=condition.snr).conditions[0]

    errors = [estimated(row.condition).accuracy - row.accuracy for row in plain]

    assert len(plain) > 8 and np.std([row.accuracy for row in plain]) > 25
    assert np.sqrt(np.mean(np.square(errors))) < 12.5
