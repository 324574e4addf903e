"""Sphinx models, alignment, κ and saved phone models."""

import itertools
import json
import random
import shutil

import numpy as np
import pocketsphinx
import pytest
import torch

from speechbrain_asrperf import InputError, PhoneModel, confusions, extract, load_phone_model
from speechbrain_asrperf.acoustics.alignment import Alignment, align
from speechbrain_asrperf.acoustics.kappa import MEASURES, FrameStatistics
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.acoustics.sphinx.parameters import SCORE_UNIT
from speechbrain_asrperf.acoustics.topology import Topology
from speechbrain_asrperf.audio.io import to_pcm
from speechbrain_asrperf.audio.sphinx_cepstra import SphinxCepstra
from speechbrain_asrperf.confusability.frames import FrameScorer
from tests.conftest import INPUTS, ROOT, write_lines
from tests.oracle import random_model, random_words, word_hmm

WORDS = INPUTS / "words" / "clean.txt"
EN_US = pocketsphinx.get_model_path("en-us/en-us")


def test_frame_scores_are_those_of_pocketsphinx(sentences, tmp_path):
    wave, text = sentences[0]
    decoder = pocketsphinx.Decoder(
        lm=None, compallsen=True, senlogdir=str(tmp_path), loglevel="FATAL"
    )
    decoder.set_align_text(text)
    decoder.start_utt()
    decoder.process_raw(to_pcm(wave).tobytes(), full_utt=True)
    decoder.end_utt()
    logged = next(tmp_path.iterdir()).read_bytes().partition(b"endhdr\n")[2][4:]
    theirs = -SCORE_UNIT * np.frombuffer(logged, "<i2").reshape(-1, 5127)[:, 1:]

    model, plain, frames = load_recogniser(None), theirs[:, :126], np.arange(len(theirs))

    difference = model.frame_scores(wave).numpy() - plain

    assert difference.std(1).mean() < 0.05 * plain.std(1).mean()
    states, definition = plain.argmax(1), model._parameters.definition
    contexts = np.column_stack([states // 3, np.roll(states, 5) // 3, np.roll(states, -5) // 3])
    scores, own = model.scores_in_context(model.features(wave), states, contexts)
    senones = definition.senones_said(contexts, model.topology.index["SIL"])[frames, states % 3]
    gains = theirs[frames, senones] - plain[frames, states]
    assert (own - scores[frames, states] - gains).std() < 0.2 * gains.std()


@pytest.mark.parametrize("samples", [1, 409, 410, 570, 571, 16_000])
def test_cepstra_are_those_that_a_fresh_decoder_logs(samples, sentences, tmp_path):
    pcm, cepstra = to_pcm(sentences[0][0][4000:][:samples]), SphinxCepstra()
    decoder = pocketsphinx.Decoder(lm=None, mfclogdir=str(tmp_path), loglevel="FATAL")
    decoder.set_align_text("yes")
    decoder.start_utt()
    decoder.process_raw(pcm.tobytes(), full_utt=True)
    decoder.end_utt()

    cepstra(to_pcm(sentences[1][0]))

    logged = np.fromfile(next(tmp_path.iterdir()), ">f4", offset=4)
    assert cepstra(pcm).tolist() == logged.reshape(-1, 13).tolist()


def test_default_kappa_knows_phonetics():
    model = load_phone_model()

    def kappa(spoken, heard):
        return model.log_kappa[
            3 * model.phones.index(spoken) + 1, 3 * model.phones.index(heard) + 1
        ]

    assert kappa("M", "N") > kappa("M", "S") and kappa("S", "Z") > kappa("S", "AA")
    assert (model.log_kappa.diagonal() == 0).all() and model.log_kappa.max() == 0


def test_a_sphinx_folder_is_known_by_its_content(tmp_path):
    folder = shutil.copytree(EN_US, tmp_path / "mine")
    assert load_recogniser(folder).name == "pocketsphinx/en-us"
    with (folder / "feat.params").open("a") as stream:
        stream.write("-dither no\n")
    assert confusions(model=folder, words=WORDS).recogniser.startswith("mine@")
    (folder / "means").write_bytes(b"s3\nendhdr\n")
    with pytest.raises(InputError, match="cannot read the Sphinx model"):
        load_recogniser(folder)


@pytest.mark.parametrize("seed", range(5))
def test_ctc_alignment_is_the_best_of_all_paths(seed):
    scores = np.random.default_rng(seed).normal(size=(7, 3))
    collapsed = lambda path: [label for label, _ in itertools.groupby(path) if label]  # noqa: E731
    paths = [path for path in itertools.product(range(3), repeat=7) if collapsed(path) == [1, 1, 2]]

    found = align(scores, Topology(("-", "a", "b"), 1, blank="-"), [[("a", "a", "b")]])

    assert tuple(found.states) == max(paths, key=lambda path: scores[range(7), path].sum())


def test_alignment_chooses_pronunciations_and_pauses():
    topology, states = Topology(("sil", "a", "b"), 2, silence="sil"), [0, 1, 4, 4, 5, 0, 1, 2, 3, 3]
    scores = 5.0 * np.eye(6)[states]

    assert align(scores, topology, [[("a",), ("b",)], [("a",)]]).states.tolist() == states
    assert align(scores[:3], topology, [[("a", "b")]]) is None


@pytest.mark.parametrize("measure", MEASURES)
def test_measures_follow_their_definitions(measure):
    rng = np.random.default_rng(0)
    states = np.repeat(range(3), 400)
    log_p = torch.tensor(rng.normal(size=(1200, 3)) + 2 * np.eye(3)[states]).log_softmax(1).numpy()
    mine = np.eye(3)[states].T / 400
    kappa = {
        "cross-entropy": np.exp((np.exp(log_p) / np.exp(log_p).sum(0)).T @ log_p),
        "dominance": mine @ (log_p >= log_p[range(1200), states, None]),
        "decoder": mine @ np.exp(log_p),
        "empirical": np.exp(mine @ log_p),
    }[measure]
    results = {}
    for compression in ("normalise", "rank"):
        statistics = FrameStatistics(Topology(("a", "b", "c"), 1), measure, compression)
        statistics.add(statistics.sum_frames(torch.tensor(log_p), torch.tensor(states)))
        results[compression] = statistics.log_kappa().exp()

    np.testing.assert_allclose(results["normalise"], kappa / kappa.diagonal()[:, None], atol=2e-3)
    ranks = 1 + (kappa[:, None, :] > kappa[:, :, None]).sum(2)
    np.testing.assert_allclose(results["rank"], 1 / ranks**2, rtol=1e-5)


def test_transitions_come_from_alignments():
    statistics = FrameStatistics(Topology(("-", "a", "b", "unseen"), 1, blank="-"), "empirical")
    states = np.array([0] * 50 + [1, 1, 1, 1, 2, 0, 0, 1, 1, 1, 1, 2, 1, 1, 1, 1] + [0] * 50)
    for _ in range(200):
        found = Alignment(np.arange(len(states)), states, states, 0 * states)
        statistics.add(statistics.sum_utterance(torch.eye(4)[states], found))

    model = statistics.phone_model()

    assert model.stay[:3, 0].tolist() == pytest.approx([0.5, 0.75, 0], abs=0.01)
    assert model.skip == pytest.approx(0.75, abs=0.01)
    assert statistics.rare_phones() == ["unseen"]


@pytest.mark.parametrize("kind", [{"states": 3}, {"states": 1, "ctc": True}])
@pytest.mark.parametrize("pauses", [[], [0, 1]])
def test_frame_scorer_matches_a_plain_viterbi(kind, pauses):
    model, rng = random_model(0, phones=3, **kind), np.random.default_rng(0)
    heard, scores = random_words(1, 12, 3, phones=3), rng.normal(size=(50, model.topology.size))
    utterances = [rng.integers(50, size=rng.integers(9, 20)) for _ in range(35)]

    def viterbi(frames, word):
        states, moves, leave = word_hmm(model, word)
        emitted = scores[frames][:, states]
        pause = scores[frames] + (0 if model.blank else model.stay.flatten().log().numpy())
        pause = pause[:, pauses].max(1, initial=-np.inf)
        with np.errstate(divide="ignore"):
            moves, leave = (np.log(moves > 0), 0) if model.blank else (np.log(moves), np.log(leave))
        best, before, after = np.full(len(states), -np.inf), 0, -np.inf
        for frame, quiet in zip(emitted, pause, strict=True):
            best = (best[:, None] + moves).max(0)
            best[0] = max(best[0], before)
            best, before = best + frame, before + quiet
            after = max(after + quiet, best[-1] + leave)
        return after

    result = FrameScorer(model, heard, pauses)(torch.tensor(scores).float(), utterances)

    np.testing.assert_allclose(
        result, [[viterbi(u, w) for w in heard] for u in utterances], atol=1e-4
    )


def test_a_saved_model_stands_in_for_its_recogniser(tmp_path, sentences, refusal):
    saved = tmp_path / "en-us.phones"
    extract(saved)
    assert confusions(model=saved, words=WORDS) == confusions(words=WORDS)
    assert "cannot decode" in refusal(
        "measure", "--model", saved, "--words", ROOT / "scripts" / "probe_words.txt"
    )

    result = extract(saved, speech=sentences[:2], measure="empirical")
    assert result.measure == "empirical" and "OY" in result.unseen and "'OY'" in result.warnings[0]


def test_loading_runs_no_code(tmp_path):
    header = np.frombuffer(
        json.dumps({"format": "asrperf-phone-model", "version": 1}).encode(), np.uint8
    )
    np.savez(tmp_path / "pickled.npz", header=np.array([header], object))
    with pytest.raises(InputError, match="allow_pickle=False"):
        PhoneModel.load(tmp_path / "pickled.npz")
    np.savez(
        tmp_path / "newer.npz", header=np.frombuffer(header.tobytes().replace(b"1", b"9"), np.uint8)
    )
    with pytest.raises(InputError, match="version 9"):
        PhoneModel.load(tmp_path / "newer.npz")


def test_damaged_phone_models_are_refused(tmp_path):
    model, draw = random_model(0, phones=2, states=1), random.Random(0)
    model.save(path := tmp_path / "model")
    data = path.read_bytes()
    for _ in range(300):
        at = draw.randrange(len(data))
        path.write_bytes(
            data[:at] + draw.randbytes(draw.randrange(3)) + data[at + draw.choice([1, 1, 9999]) :]
        )
        try:
            assert torch.equal(PhoneModel.load(path).log_kappa, model.log_kappa)
        except InputError as error:
            assert str(path) in str(error)


def test_an_ipa_phone_set(tmp_path, refusal):
    phones = ["ʃ", "S", "s", "øː", "n", "a1", "a"]
    log_kappa = -8 * (1 - torch.eye(7))
    log_kappa[0, 1] = -1
    PhoneModel(phones, torch.full((7, 1), 0.5), log_kappa).save(model := tmp_path / "de.npz")
    lexicon = write_lines(
        tmp_path / "de.dict", ["schön ʃ øː n", "Sön S øː n", "sen s øː n", "na n a1", "nah n a"]
    )
    words = write_lines(tmp_path / "words.txt", ["SCHO\u0308N", "sön", "sen", "na", "nah"])

    result = confusions(model=model, lexicon=lexicon, words=words)

    assert (result.pairs[0].spoken, result.pairs[0].heard, result.homophones) == (
        "schön",
        "sön",
        [],
    )
    assert "--lexicon" in refusal("confusions", "--model", model, "--words", words)
    assert "--words" in refusal("confusions", "--model", model, "--lexicon", lexicon)
    assert "--speech" in refusal(
        "estimate", "--model", model, "--lexicon", lexicon, "--words", words
    )
