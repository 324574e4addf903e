"""What a denoiser hides, and the estimate for Whisper behind one."""

import numpy as np
import pytest
import scipy.signal
import torch

from speechbrain_asrperf import EstimatedAccuracyStats, estimate, measure
from speechbrain_asrperf.audio.mixing import add_noise
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.concealment import CONCEALMENT
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.estimation.scenes import read_scenes
from tests.conftest import STORED, write_lines

TINY = "openai/whisper-tiny"
WINDOW = torch.hann_window(512)


def spectra(wave):
    return torch.stft(wave, 512, 128, window=WINDOW, return_complex=True)


def made_up(clean, noisy):
    """Give the noisy speech the clean one's smooth spectrum, as a neural denoiser tries to."""
    wanted, had = (
        torch.nn.functional.avg_pool2d(spectra(x).abs().square()[None], 9, 1, 4)[0]
        for x in (clean, noisy)
    )
    shaped = spectra(noisy) * (wanted / (had + 1e-12)).sqrt()
    return torch.istft(shaped, 512, 128, window=WINDOW, length=len(clean))


@pytest.fixture(scope="module")
def pairs(sentences):
    draw = torch.Generator().manual_seed(0)
    clean = [wave for wave, _ in sentences]
    noisy = [add_noise(x, torch.randn(len(x), generator=draw), float(x.var()), 0) for x in clean]
    return {"clean": clean, "noisy": noisy}


def through(denoiser, pairs):
    return pairs | {"processed": {"mine": [*map(denoiser, *pairs.values(), strict=True)]}}


def concealment(options):
    listener, trials = setup.idle_listener(None, {}), read_scenes(options, None, True).trials
    return [listener.observe(x, "cepstral", {}).features[CONCEALMENT] for x in trials]


@pytest.mark.parametrize(
    "denoiser",
    [
        lambda clean, noisy: clean,
        lambda clean, noisy: noisy,
        lambda clean, noisy: 0.7 * clean + 0.3 * noisy,
        lambda clean, noisy: torch.tensor(scipy.signal.lfilter([1], [1, -0.7], noisy)).float(),
    ],
)
def test_a_perfect_or_linear_denoiser_conceals_nothing(denoiser, pairs):
    assert concealment(through(denoiser, pairs)) == pytest.approx([0, 0], abs=0.01)


@pytest.mark.filterwarnings("ignore:The output of mine has a delay")
@pytest.mark.parametrize("delay", [800, -800])
def test_gain_and_delay_change_nothing(delay, pairs):
    def shifted(clean, noisy):
        return 0.1 * made_up(clean, noisy).roll(delay)

    _, expected = concealment(through(made_up, pairs))

    assert expected > 5
    assert concealment(through(shifted, pairs)) == pytest.approx([0, expected], rel=0.1)


def test_a_long_recording_that_starts_in_silence_is_like_its_speech(pairs):
    joined = {side: [torch.cat(waves)] for side, waves in pairs.items()}
    late = {side: [torch.cat([torch.zeros(100 * 16000), x])] for side, (x,) in joined.items()}
    assert concealment(through(made_up, late)) == pytest.approx(
        concealment(through(made_up, joined)), rel=0.1
    )


def test_simulated_and_recorded_audio_agree(pairs):
    options = {"speech": pairs["clean"], "noise": "white", "snr": 0}
    (trial,) = read_scenes(options, None, True).trials
    recorded = pairs | {"noisy": [pair.heard for pair in trial.pairs()]}
    (expected,) = concealment(options | {"denoiser": "wiener"})

    assert expected > 0.5
    assert concealment(recorded | {"denoiser": "wiener"}) == pytest.approx([expected], rel=0.02)


def test_whisper_gains_from_less_noise_and_far_less_from_a_likely_spectrum(pairs):
    def estimated(options):
        return estimate(model=TINY, **options).conditions[-1].accuracy

    shaped = through(made_up, pairs)
    by_looks = estimated(pairs | {"noisy": shaped["processed"]["mine"]})
    quieter = estimated(through(lambda clean, noisy: 0.8 * clean + 0.2 * noisy, pairs))

    assert quieter > estimated(pairs) + 20
    assert estimated(shaped) < by_looks - 5


def test_the_metric_has_no_input_and_agrees_with_a_pair(pairs):
    clean, noisy = (torch.cat(waves) for waves in pairs.values())
    stats = EstimatedAccuracyStats(model=TINY)
    stats.append(["all"], noisy[None], clean[None])

    (expected,) = estimate(model=TINY, clean=clean, noisy=noisy).conditions

    assert stats.summarize("accuracy") == pytest.approx(expected.accuracy, abs=1)
    assert stats.summarize("in_range")


def test_rows_of_an_outside_recogniser_hold_it(pairs, sentences, tmp_path):
    heard = write_lines(tmp_path / "heard.txt", [f"utt{n} {x[1]}" for n, x in enumerate(sentences)])
    options = through(made_up, pairs)
    hypotheses = {"none": heard, "mine": heard}

    measure(
        **options | {"clean": sentences},
        hypotheses=hypotheses,
        recogniser="outside",
        out=tmp_path / "rows.csv",
    )

    found = [row.features[CONCEALMENT] for row in read_rows(tmp_path / "rows.csv")]
    assert np.allclose(found, concealment(options), rtol=1e-3)


def test_a_stored_calibration_keeps_its_meaning():
    """The file and the figures are as a release gave them. They must never be made again."""
    options = {"noise": "pink", "snr": [10, 0], "denoiser": ["none", "wiener"]}
    result = estimate(calibration=STORED / "calibration-5-concealed.json", **options)
    assert [x.accuracy for x in result.conditions] == pytest.approx(
        [78.45, 71.47, 16.03, 10.95], abs=0.1
    )
