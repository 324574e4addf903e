"""`CepstralDistance` and the MFCCs under it."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from speechbrain_asrperf import CepstralDistance, InputError, Mfcc, estimate
from speechbrain_asrperf.audio.alignment import find_delay
from speechbrain_asrperf.audio.io import resample, to_pcm
from speechbrain_asrperf.audio.sphinx_cepstra import SphinxCepstra, unlifter
from speechbrain_asrperf.distortion.cepstral import DISTANCES, mean_distances
from tests.conftest import SHARED, needs_shared_data, noisy


@pytest.fixture(scope="module")
def pair(sentences):
    return noisy(sentences[0][0])[None], sentences[0][0][None]


def test_mfccs_are_those_of_pocketsphinx(pair):
    ours = Mfcc()(pair[0])[0]
    theirs = unlifter(torch.from_numpy(SphinxCepstra(remove_noise=False)(to_pcm(pair[0][0]))))

    difference = theirs[: len(ours)] - ours
    difference[:, 0] -= difference[:, 0].mean()  # Its samples are integers, which only shifts c0.
    assert difference.abs().mean() < 0.12 < 0.1 * ours.std(0).mean()


def test_distances_follow_the_formula():
    # Frames that differ in one coefficient, by amounts that leave the gain as it is.
    clean = torch.zeros(1, 100, 13, dtype=torch.float64)
    clean[0, 60:, 0] = -40
    degraded = clean.clone()
    degraded[0, :60, 5] += 0.02
    degraded[0, 60:, 0] += 3

    result = CepstralDistance(floor_db=-90)(degraded, clean)

    assert result[0].tolist() == pytest.approx([0.02**2 / 13, 3**2 / 13], rel=1e-2)


@pytest.mark.parametrize("noise", [0.0, 0.5, 2.0])
def test_modulation_is_the_information_that_a_gaussian_channel_loses(noise):
    draws = 0.05 * torch.randn(2, 1, 30_000, 13, generator=torch.Generator().manual_seed(0))
    colour = torch.linspace(0, 1, 13)  # A fixed filter moves nothing, so it must not count.
    sums = CepstralDistance(floor_db=-90).sums(draws[0] + noise * draws[1] + colour, draws[0])

    kept = np.log(1 - 0.95**2 / (1 + noise**2)) / np.log(1 - 0.95**2)
    found = mean_distances(sums)[0, DISTANCES.index("modulation")]
    assert found.item() == pytest.approx(-np.log(kept), abs=0.02)


def test_more_noise_is_further(sentences):
    clean = sentences[1][0].expand(4, -1)
    result = CepstralDistance()(noisy(clean, torch.tensor([[0], [1e-3], [1e-2], [1e-1]])), clean)
    assert result[0].max() < 1e-8 and (result.diff(dim=0) > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_batch_does_not_matter(sentences, seed):
    rng = np.random.default_rng(seed)
    cleans = [
        wave[: rng.integers(9000, len(wave))] * 10 ** rng.uniform(-2, 1)
        for wave, _ in sentences[:5]
    ]
    degradeds = [noisy(wave.roll(rng.integers(-900, 900)), 0.3 * wave.std()) for wave in cleans]
    degraded, clean = (pad_sequence(x, True, padding_value=7.0) for x in (degradeds, cleans))
    lengths = torch.tensor([len(wave) for wave in cleans]) / clean.shape[1]

    sums = CepstralDistance().sums
    alone = [mean_distances(sums(d[None], c[None])) for d, c in zip(degradeds, cleans, strict=True)]

    together = mean_distances(sums(degraded, clean, lengths))
    torch.testing.assert_close(together, torch.cat(alone), rtol=1e-4, atol=0)
    torch.testing.assert_close(
        CepstralDistance()(degraded, clean, lengths), torch.cat(alone)[:, :2], rtol=1e-4, atol=0
    )


@pytest.mark.parametrize("gains", [(0.1, 1), (2, 1), (-1, 1), (1e-3, 1e-3), (1, 32768)])
def test_gain_is_not_distortion(pair, gains):
    scaled = (wave * gain for wave, gain in zip(pair, gains, strict=True))
    torch.testing.assert_close(
        CepstralDistance()(*scaled), CepstralDistance()(*pair), rtol=1e-3, atol=0
    )


@pytest.mark.parametrize("delay", [80, 333, 1600, -500])
def test_delay_is_not_distortion(pair, delay):
    result = CepstralDistance()(pair[0].roll(delay, 1), pair[1])
    torch.testing.assert_close(result, CepstralDistance()(*pair), rtol=0.03, atol=0)


def test_the_reference_floor_hardly_matters(pair):
    degraded, clean = pair
    silent = clean.clone()
    silent[:, :3500] = silent[:, -3500:] = 0
    references = torch.cat([silent, clean, noisy(clean, clean.std() * 10 ** (-45 / 20), seed=1)])

    pauses = CepstralDistance()(degraded.expand(3, -1), references)[:, 1]

    assert pauses.max() < 1.1 * pauses.min()


def test_mfccs_give_what_waveforms_give(pair):
    all_of_them = CepstralDistance(n_mfcc=25)(*map(Mfcc(n_mfcc=25), pair))
    torch.testing.assert_close(all_of_them, CepstralDistance(n_mfcc=25)(*pair), rtol=1e-3, atol=0)
    usual = CepstralDistance()(*map(Mfcc(), pair))
    torch.testing.assert_close(usual, CepstralDistance()(*pair), rtol=0.15, atol=0)  # Smoothed.


@pytest.mark.parametrize("rate", [22050, 48000])
def test_other_sample_rates_agree(pair, rate):
    result = CepstralDistance(rate)(*(resample(wave, 16000, rate) for wave in pair))
    torch.testing.assert_close(result, CepstralDistance()(*pair), rtol=0.02, atol=0)


def test_autocast_changes_nothing(pair):
    with torch.autocast("cpu", torch.bfloat16):
        result = CepstralDistance()(*pair)
    assert torch.equal(result, CepstralDistance()(*pair))


def test_bad_shapes_are_named(pair):
    with pytest.raises(InputError, match="shorter than a frame"):
        CepstralDistance()(pair[0][:, :300], pair[1][:, :300])
    with pytest.raises(InputError, match="batch, time"):
        CepstralDistance()(pair[0][0], pair[1][0])


@needs_shared_data
@pytest.mark.parametrize("noise", ["cafe", "street"])
def test_real_and_synthetic_speech_give_like_distances(noise):
    from recipes.corpus import Corpus, spread, transcribed

    real = transcribed(spread(Corpus(SHARED).speech("test", "librispeech_test_clean"), 30))
    options = {
        "noise": SHARED / "noise" / f"{noise}.flac",
        "snr": 10,
        "words": ["yes", "no"],
        "method": "cepstral",
    }

    (a,), (b,) = (estimate(speech=speech, **options).conditions for speech in (real, None))

    assert (a.cd_speech, a.cd_nonspeech) == pytest.approx((b.cd_speech, b.cd_nonspeech), rel=0.2)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
@pytest.mark.parametrize("frames", [1, 32, 533])
def test_the_cpu_kernel_matches_torch(rate, frames):
    mfcc = Mfcc(rate)
    waves = torch.randn(3, mfcc.frame + (frames - 1) * mfcc.hop + 7, generator=torch.manual_seed(0))

    expected = mfcc.mel_power(waves.double())

    torch.testing.assert_close(mfcc.mel_power(waves).double(), expected, rtol=2e-4, atol=0)


def test_one_reference_serves_a_sweep(sentences):
    clean = sentences[0][0]
    sweep = torch.stack(
        [noisy(clean.roll(n), level) for n, level in ((0, 0.01), (-90, 0.1), (700, 0.3))]
    )

    alone = torch.cat([CepstralDistance()(row[None], clean[None]) for row in sweep])

    torch.testing.assert_close(CepstralDistance()(sweep, clean[None]), alone, rtol=1e-4, atol=0)
    torch.testing.assert_close(
        CepstralDistance()(sweep[::2], clean[None]), alone[::2], rtol=1e-4, atol=0
    )


def test_a_delay_is_found_when_the_liveliest_stretch_is_lost(sentences):
    clean = sentences[0][0].clone()
    degraded = noisy(clean.roll(321))
    clean[20_000:24_000] += torch.randn(4000, generator=torch.manual_seed(1)) / 3

    assert find_delay(degraded[None], clean[None], torch.tensor([4000]))[0].item() == 321
