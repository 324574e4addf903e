"""Recordings with no clean reference: their SNR, and estimates from them."""

import math

import numpy as np
import pytest
import torch

from speechbrain_asrperf import InputError, estimate, measure, simulate
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio import io
from speechbrain_asrperf.audio.builtin import builtin_noise, probe
from speechbrain_asrperf.audio.detection import LONGEST_UTTERANCE, speech_power, voiced_spans
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.mixing import add_noise
from speechbrain_asrperf.audio.site import measure_snr, noise_in
from speechbrain_asrperf.estimation import field
from speechbrain_asrperf.estimation.conditions import Pair
from speechbrain_asrperf.estimation.posteriors import (
    POSTERIOR_MEASURES,
    phone_posteriors,
    posterior_sums,
)
from speechbrain_asrperf.estimation.rows import read_rows
from tests.conftest import INPUTS, noisy, write, write_speech

WORDS = INPUTS / "words" / "clean.txt"


def on_site(snr, noise="pink", gap=8000):
    """Sentences that `measure_snr` does not model speech with, in noise."""
    waves = (read_audio(one.clean) for one in probe("sentences")[30:34])
    clean = torch.cat([torch.nn.functional.pad(wave, (0, gap)) for wave in waves])
    stretch = builtin_noise(noise).flip(0).repeat(3)[: len(clean)]
    return add_noise(clean, stretch / stretch.std(), speech_power(clean), snr)


@pytest.mark.parametrize(
    ("snr", "noise", "gap"), [(0, "pink", 0), (10, "babble", 8000), (25, "white", 50000)]
)
def test_the_snr_is_found_at_any_gain(snr, noise, gap):
    recording = on_site(snr, noise, gap)
    padded = torch.cat([torch.zeros(30000), 0.01 * recording + 0.002])[30000 % 256 :]

    assert measure_snr(recording, builtin_noise(noise)) == pytest.approx(snr, abs=2)
    assert measure_snr(padded, builtin_noise(noise)) == pytest.approx(snr, abs=2)
    assert measure_snr(recording, noise_in(recording)) == pytest.approx(snr, abs=2)


def test_snr_from_stands_in_for_the_noise_and_the_snr(run, refusal, tmp_path):
    task, site = ("estimate", "--words", WORDS), write(tmp_path / "lobby.wav", on_site(12))

    (measured,) = run(*task, "--snr-from", site)["conditions"]
    (known,) = run(*task, "--noise", "pink", "--snr", measured["snr"])["conditions"]

    assert measured["noise"] == "lobby" and measured["snr"] == pytest.approx(12, abs=2)
    assert measured["accuracy"] == pytest.approx(known["accuracy"], abs=6)
    assert "Drop --snr" in refusal(*task, "--snr-from", site, "--snr", "5")
    assert "3 s of sound" in refusal(*task, "--snr-from", write(site, on_site(12)[:20000]))
    assert "no speech" in refusal(*task, "--snr-from", write(site, builtin_noise("pink")))


@pytest.mark.parametrize("gain", [1, 0.02])
def test_the_long_pauses_of_an_open_microphone_do_not_count(gain):
    cut = on_site(20, gap=8000)
    assert len(cut) <= LONGEST_UTTERANCE

    (close,), (apart,) = (
        estimate(noisy=[wave], words=WORDS).conditions
        for wave in (cut, gain * on_site(20, gap=15 * 16_000))
    )

    assert apart.accuracy == pytest.approx(close.accuracy, abs=5) and close.accuracy > 60


def test_a_sample_stands_for_a_long_recording_beside_a_short_one(monkeypatch):
    recordings = [torch.cat([on_site(snr) for snr in (25, 15)] * 8), on_site(0)]
    (whole,) = estimate(noisy=recordings, words=WORDS).conditions
    monkeypatch.setattr(field, "_MOST_SECONDS", 60)

    (sampled,) = estimate(noisy=recordings, words=WORDS).conditions
    (alone := field.Sample(1)).offer(Pair("long", None, recordings[0], recordings[0]))

    assert sum(len(wave) for wave, _ in alone) <= 60 * 16_000
    assert sampled.accuracy != whole.accuracy
    assert sampled.accuracy == pytest.approx(whole.accuracy, abs=4)


@pytest.mark.parametrize("count", [1, 30, 200, 2000])
def test_the_sample_is_bounded_and_spread_over_all_recordings(count, monkeypatch):
    monkeypatch.setattr(field, "_MOST_SECONDS", 10)
    sample, lengths = field.Sample(count), np.random.default_rng(count).integers(1600, 8000, count)
    for number, length in enumerate(lengths):
        sample.offer(Pair(str(number), None, wave := torch.full((length,), float(number)), wave))

    taken = np.array([int(wave[0]) for wave, _ in sample])

    assert min(lengths.sum(), 19.5 * 16_000) <= lengths[taken].sum() <= 20 * 16_000
    assert taken.mean() == pytest.approx((count - 1) / 2, abs=count / 20)
    assert (taken % 2).mean() == pytest.approx(0.5, abs=0.1) or count == 1


@pytest.mark.parametrize("sides", [["noisy"], ["clean", "noisy"]])
def test_a_lone_reference_is_read_once(sides, monkeypatch, tmp_path):
    files, read = {side: write(tmp_path / f"{side}.wav", on_site(30)) for side in sides}, []
    monkeypatch.setattr(
        io, "_read", lambda clip, real=io._read: read.append(clip.path) or real(clip)
    )

    estimate(words=WORDS, denoiser="none,wiener", **files)

    assert read.count(files[sides[0]]) == 1


@pytest.mark.parametrize("wave", [torch.ones(400_000), torch.arange(400_000.0) // 200_000])
def test_a_recording_without_speech_is_heard_whole(wave):
    starts, stops = zip(*voiced_spans(wave), strict=True)

    assert (*starts, len(wave)) == (0, *stops)


def test_posterior_measures_of_a_known_case():
    """Two phones take turns, frame by frame. A pause after them adds nothing."""
    topology = Topology(("a", "b", "sil"), 1, silence="sil")
    speech = torch.tensor([[0.9, 0.1, 0], [0.1, 0.9, 0]]).repeat(50, 1)
    scores = torch.cat([speech, torch.tensor([[0, 0, 1.0]]).repeat(100, 1)]).log()

    totals, weights = posterior_sums(*phone_posteriors(scores, topology), seconds=4.0).T
    means = dict(zip(POSTERIOR_MEASURES, (totals / weights).tolist(), strict=True))

    assert means["entropy"] == pytest.approx(-0.9 * math.log(0.9) - 0.1 * math.log(0.1), rel=1e-4)
    assert means["jitter"] == pytest.approx(1.6 * math.log(9), rel=1e-4)


def test_field_recordings_need_no_clean_speech(run, refusal, sentences, tmp_path):
    quiet, loud = (
        write_speech(tmp_path / name, [(noisy(wave, level), text) for wave, text in sentences[:6]])
        for name, level in (("quiet", 0.001), ("loud", 0.03))
    )

    good, bad = (run("estimate", "--noisy", folder) for folder in (quiet, loud))

    assert good["method"] == "joint" and good["conditions"][0]["cd_speech"] is None
    assert good["conditions"][0]["accuracy"] > 50 > 20 > bad["conditions"][0]["accuracy"]
    assert "--clean" in refusal("estimate", "--noisy", quiet, "--method", "cepstral")
    assert "scores frames" in refusal(
        "estimate", "--noisy", quiet, "--model", "openai/whisper-tiny", "--method", "posterior"
    )
    with pytest.raises(InputError, match="--clean"):
        simulate(tmp_path / "out", noisy=quiet)


def test_transcribed_field_recordings_give_rows_without_distances(spoken_words, tmp_path):
    words = [text for _, text in spoken_words]
    measure(noisy=spoken_words[:4], words=words, out=tmp_path / "rows.csv")

    (row,) = read_rows(tmp_path / "rows.csv")

    assert row.accuracy == 100 and "cd_speech" not in row.features
    assert row.features.keys() >= {"entropy", "apparent_sphinx", "joint_strain"}


def test_a_long_recording_is_heard_in_pieces(sentences):
    talk = noisy(torch.cat([wave for wave, _ in sentences]), 0.003)
    options = {"words": WORDS, "denoiser": ["none", "afe"]}

    once, thrice = (estimate(noisy=talk.repeat(n), **options).conditions for n in (1, 3))

    assert [c.accuracy for c in thrice] == pytest.approx([c.accuracy for c in once], abs=3)


def test_an_outside_denoiser_gets_no_confident_number_from_sphinxs_posteriors():
    denoisers = {"none": "none", "wiener": "wiener", "mine": lambda wave: wave}

    result = estimate(noisy=on_site(15), words=WORDS, denoiser=denoisers, method="posterior")

    assert [c.in_range for c in result.conditions] == [True, True, False]
    assert (result.conditions[2].low, result.conditions[2].high) == (0, 100)
    assert "denoisers" in result.warnings[-1]


@pytest.mark.parametrize("method", ["cepstral", *field.FIELD_METHODS])
def test_a_little_speech_gets_a_wider_interval(method, sentences):
    clean = sentences[0][0][:24000]
    degraded = noisy(clean, 0.15 * clean.std())

    once, often = (
        estimate(clean=[clean] * n, noisy=[degraded] * n, words=WORDS, method=method).conditions[0]
        for n in (1, 80)
    )

    assert once.accuracy == pytest.approx(often.accuracy, abs=0.01)
    assert once.accuracy - once.low > often.accuracy - often.low + 5
