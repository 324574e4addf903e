"""Rehearsal on recordings that have long pauses around their words."""

import pytest
import torch

from speechbrain_asrperf import estimate, measure
from speechbrain_asrperf.audio.builtin import probe
from speechbrain_asrperf.audio.io import SAMPLE_RATE, read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.probe import sample_speech
from speechbrain_asrperf.language.text import Tokeniser
from tests.conftest import noisy


def padded(wave, seconds):
    return noisy(torch.nn.functional.pad(wave, [round(seconds * SAMPLE_RATE)] * 2), 3e-4)


def test_noise_in_the_pauses_costs_what_it_costs_pocketsphinx():
    speech = [(padded(read_audio(one.clean), 1.5), one.text) for one in probe("words")]
    entries = [text for _, text in speech[::3]]
    options = {"words": entries, "noise": "babble", "snr": 15}

    (real,) = measure(speech=speech[::3], **options).conditions
    (ours,) = estimate(speech=speech, **options).conditions

    assert ours.accuracy == pytest.approx(real.accuracy, abs=12)


@pytest.mark.parametrize(("pause", "count"), [(0, 120), (0.5, 80), (2, 80), (14, 24)])
def test_pauses_leave_enough_words_in_the_sample(pause, count):
    """Two seconds of sound count for three at most, and for a third of their recording at least."""
    wave = padded(torch.arange(2 * SAMPLE_RATE).sin(), pause)
    trial = clean_trial([Recording(str(n), wave, "word") for n in range(200)])

    assert len(sample_speech(trial, Tokeniser(), lambda *_: True)) == pytest.approx(count, abs=1)
