"""The built-in denoisers, and mixing."""

import numpy as np
import pytest
import scipy.special
import torch

from speechbrain_asrperf import Splice, estimate, measure
from speechbrain_asrperf.audio.builtin import builtin_noise
from speechbrain_asrperf.audio.mixing import reverberate, telephone_band
from speechbrain_asrperf.frontends.advanced import equalise
from speechbrain_asrperf.frontends.cepstral import plain_cepstra
from speechbrain_asrperf.frontends.gains import Rule, decision_directed
from speechbrain_asrperf.frontends.registry import load_denoiser
from tests.conftest import noisy


def band_db(wave, low, high):
    return (
        10
        * torch.fft.rfft(wave)
        .abs()
        .square()[low * len(wave) // 16000 : high * len(wave) // 16000]
        .sum()
        .log10()
    )


@pytest.mark.parametrize("name", ["subtraction", "wiener", "mmse"])
def test_waveform_denoisers_remove_noise(name, sentences):
    clean, denoise = sentences[0][0], load_denoiser(name)
    degraded = noisy(clean, 0.02)

    assert (denoise(degraded) - clean).square().sum() < 0.4 * (degraded - clean).square().sum()
    assert not denoise(torch.zeros(2000)).any()


def test_the_stsa_gain_is_ephraim_and_malahs():
    frames, previous = 10 ** np.random.default_rng(0).uniform(-10, 10, (30, 100)), 0

    for posterior, gain in zip(frames, decision_directed(frames, Rule.STSA), strict=True):
        prior = (0.98 * previous + 0.02 * (posterior - 1).clip(min=0)).clip(min=10**-2.5)
        v = prior / (1 + prior) * posterior
        expected = scipy.special.gamma(1.5) * v**0.5 / posterior * scipy.special.hyp1f1(-0.5, 1, -v)
        np.testing.assert_allclose(gain, expected, rtol=1e-7)
        previous = expected**2 * posterior


def test_the_equaliser_removes_a_channel():
    result = equalise(np.full((1000, 13), 5, np.float32))
    assert result[-1, 0] == 5 and result[-1, 1:].abs().max() < 0.01


def test_cepstral_front_ends_lower_the_distance_and_decode(spoken_words):
    options = {
        "speech": spoken_words,
        "words": [text for _, text in spoken_words],
        "noise": "white",
        "snr": 15,
    }
    denoisers = ["none", "afe", "splice"]

    none, *others = estimate(denoiser=denoisers, **options).conditions

    assert all(other.cd_nonspeech < 0.6 * none.cd_nonspeech for other in others)
    assert all(real.accuracy > 60 for real in measure(denoiser=denoisers[1:], **options).conditions)


def test_splice_learns_from_stereo_data(sentences, tmp_path):
    pairs = [(noisy(wave, seed=n), wave) for n, (wave, _) in enumerate(sentences)]
    Splice.train(pairs[1:], components=16).save(tmp_path / "splice.json")
    degraded, clean = (plain_cepstra(wave)[:, 1:] for wave in pairs[0])

    corrected = Splice.load(tmp_path / "splice.json")(pairs[0][0]).numpy()[:, 1:]

    assert ((corrected - clean) ** 2).mean() < 0.8 * ((degraded - clean) ** 2).mean()


@pytest.mark.parametrize(("name", "tilt"), [("white", 3), ("pink", 0), ("brown", -3)])
def test_coloured_noises(name, tilt):
    noise = builtin_noise(name)
    assert band_db(noise, 2000, 4000) - band_db(noise, 1000, 2000) == pytest.approx(tilt, abs=0.2)


def test_rooms_keep_the_timing_and_the_telephone_its_band(sentences):
    wave, noise = sentences[0][0], builtin_noise("white")
    torch.testing.assert_close(
        reverberate(wave, 0.3 * torch.eye(500)[200]), wave, atol=1e-5, rtol=0
    )
    loss = [
        band_db(telephone_band(noise), *band) - band_db(noise, *band)
        for band in ((500, 3000), (4000, 8000))
    ]
    assert loss[0] == pytest.approx(0, abs=0.1) and loss[1] < -45
