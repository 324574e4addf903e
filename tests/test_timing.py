"""A pair whose delay is long, or changes, is estimated as the same pair in step."""

import numpy as np
import pytest
import scipy
import torch

from speechbrain_asrperf import estimate
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.timing import find_slips, overall_delay, remove_lag
from tests.conftest import noisy


@pytest.fixture(scope="module")
def clean(sentences):
    return torch.cat([wave for wave, _ in sentences] * 2)


def judged(clean, heard, **options):
    (condition,) = estimate(clean=[clean], noisy=[heard], method="cepstral", **options).conditions
    return condition


def drifting(wave, parts_in_a_million):
    length = round(len(wave) * (1 + parts_in_a_million / 1e6))
    return torch.from_numpy(scipy.signal.resample(wave.numpy(), length))


@pytest.mark.parametrize("denoiser", ["none", "wiener", "afe"])
@pytest.mark.parametrize("parts_in_a_million", [-400, 400])
def test_clocks_that_differ(clean, parts_in_a_million, denoiser):
    heard = noisy(clean, 0.003)
    expected = judged(clean, heard, denoiser=denoiser)

    found = judged(clean, drifting(heard, parts_in_a_million), denoiser=denoiser)

    assert found.accuracy == pytest.approx(expected.accuracy, abs=1.5) and found.accuracy > 40


def test_a_long_recording_may_drift_past_the_limit_on_length(clean):
    long = clean.repeat(40 * 60 * 16_000 // len(clean))
    heard = noisy(long, 0.003)
    faster = torch.from_numpy(np.delete(heard.numpy(), np.s_[::6000]))

    assert len(heard) - len(faster) > 0.35 * 16_000
    assert judged(long, faster).accuracy == pytest.approx(judged(long, heard).accuracy, abs=1.5)


def test_a_buffer_that_is_lost(clean):
    heard, middle = noisy(clean, 0.003), len(clean) // 2
    found = judged(clean, torch.cat([heard[:middle], heard[middle + 640 :]]))
    assert found.accuracy == pytest.approx(judged(clean, heard).accuracy, abs=2)


def test_rehearsal_follows_a_delay_that_changes(sentences):
    speech = [
        (torch.cat([wave for wave, _ in some]), " ".join(text for _, text in some))
        for some in (sentences[0::2], sentences[1::2])
    ]
    heard = [noisy(wave, 0.003) for wave, _ in speech]
    stalled = [torch.cat([x[:65_536], x[65_536 - 1600 :]]) for x in heard]

    expected, found = (
        estimate(clean=speech, noisy=x, method="rehearsal") for x in (heard, stalled)
    )

    assert found.conditions[0].accuracy == pytest.approx(expected.conditions[0].accuracy, abs=2)


@pytest.mark.parametrize("ms", [-400, 400, 1200])
def test_a_long_delay_in_a_file_of_the_same_length(clean, ms):
    heard = noisy(clean, 0.003)
    found = judged(clean, heard.roll(16 * ms))

    assert found.delay_ms == ms
    assert found.accuracy == pytest.approx(judged(clean, heard).accuracy, abs=1)


def test_a_fluke_among_short_delays_does_not_hide_a_long_one():
    long = torch.cat([read_audio(one.clean) for one in probe("sentences")])

    assert overall_delay(long.roll(20_000), long) == 20_000


@pytest.mark.parametrize("seed", range(5))
def test_random_slips_are_found_and_undone(seed):
    generator, leg = np.random.default_rng(seed), 32_768
    clean = torch.from_numpy(generator.normal(size=6 * leg)).float()
    gaps = generator.integers(40, 600, 6).tolist()
    legs = zip(clean.split(leg), gaps, strict=True)
    degraded = torch.cat([torch.nn.functional.pad(x, (gap, 0)) for x, gap in legs])

    slips = find_slips(degraded, clean, sum(gaps))

    assert slips == np.cumsum(gaps).tolist()
    assert torch.equal(remove_lag(degraded, 0, slips), clean)


def test_a_pair_in_step_is_left_alone(clean):
    assert find_slips(noisy(clean, 0.3), clean, 0) == []
    assert find_slips(torch.zeros_like(clean), clean, 0) == []
