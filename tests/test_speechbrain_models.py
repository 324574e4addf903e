"""SpeechBrain recognisers and enhancers as ``--model`` and ``--denoiser``."""

import mmap
import shutil
import string
from pathlib import Path

import pytest
import torch

from speechbrain_asrperf import (
    InputError,
    PhoneModel,
    calibrate,
    confusions,
    estimate,
    extract,
    measure,
    rank_lms,
)
from speechbrain_asrperf.acoustics.registry import load_recogniser
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.conditions import clean_trial
from speechbrain_asrperf.estimation.setup import idle_listener
from speechbrain_asrperf.frontends.registry import load_denoiser
from tests import models
from tests.conftest import INPUTS, ROOT, STORED, write_lines

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
MEMORY = Path("/proc/self/statm")
LINES = TEXT.read_text().splitlines()
LETTERS = ["|", "'", "<unk>", "<blank>", *string.ascii_uppercase]


def spell(text, labels=LETTERS):
    blank = labels.index("<blank>")
    units = [labels.index(letter) for letter in text.upper().replace(" ", "|")]
    return models.tone_speech([blank, *(n for unit in units for n in (unit, blank)), blank])


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    return models.ctc_model(tmp_path_factory.mktemp("letters"), LETTERS, blank=3)


def accuracy(**options):
    (condition,) = measure(**options).conditions
    return condition.accuracy


def test_letters_are_learnt_from_aligned_speech(letters, tmp_path):
    speech = [(spell(line), line) for line in LINES]

    result = extract(tmp_path / "phones", model=letters, speech=speech)

    model = PhoneModel.load(tmp_path / "phones")
    a, b, t = (model.phones.index(letter) for letter in "ABT")
    assert (
        model.blank == model.phones[3]
        and {"Q", "Z"} < set(result.unseen)
        and "T" not in result.unseen
    )
    assert model.log_kappa[a, [b, t]].tolist() == pytest.approx([-4, -12], abs=1e-3)
    assert model.stay[t, 0] == pytest.approx(0.5, abs=0.02) and model.skip < 0.05
    pairs = confusions(model=tmp_path / "phones", words=["bat", "cat", "sat", "zorblat"]).pairs
    assert {pairs[0].spoken, pairs[0].heard} == {"bat", "cat"}


def test_a_model_that_cannot_follow_the_built_in_speech_says_so(tmp_path):
    labels = ["<blank>", "|", "'", *string.ascii_uppercase]
    options = {
        "model": models.ctc_model(tmp_path, labels, 0, "DeafEncoder"),
        "words": ["cat", "on"],
    }
    speech = [(spell(line, labels), line) for line in LINES]

    built_in, cached, own = (confusions(**options, speech=x) for x in (None, None, speech))

    assert "hardly recognises" in built_in.warnings[0] and cached.warnings == built_in.warnings
    assert not own.warnings and own.sawer < built_in.sawer / 2


def test_greedy_decoding_counts_real_errors(letters):
    speech = [(spell("the cat sat"), "the cat sat"), (spell("turn light"), "Turn right!")]
    assert accuracy(model=letters, speech=speech) == 80


@pytest.mark.parametrize("lm", [LM, INPUTS / "lm" / "upper_case.arpa", STORED / "trie.bin"])
def test_the_beam_search_uses_the_language_model(letters, lm):
    unclear = 0.55 * spell("the dat sat") + 0.45 * spell("the cat sat")
    speech = [(unclear, "the cat sat")]
    assert (
        accuracy(model=letters, speech=speech)
        < 100
        == accuracy(model=letters, speech=speech, lm=lm)
    )


def test_a_list_is_decoded_by_scoring_its_entries(letters):
    speech = [(spell("dat"), "cat"), (spell("turn left"), "turn left"), (spell("sat"), "cat")]
    assert accuracy(
        model=letters, speech=speech, words=["cat", "sat", "turn left", "turn"]
    ) == pytest.approx(200 / 3)


def test_a_model_is_known_by_its_weights(letters, tmp_path):
    name = load_recogniser(letters).name
    assert load_recogniser(shutil.copytree(letters, tmp_path / "moved")).name.endswith(name[-17:])
    assert not load_recogniser(
        models.ctc_model(tmp_path / "other", [*LETTERS, "-"], 3)
    ).name.endswith(name[-17:])


def test_without_a_calibration_rankings_come_and_predictions_do_not(letters):
    speech = [(spell(line), line) for line in LINES]

    result = estimate(model=letters, noise="white", snr=0, speech=speech)
    ranking = rank_lms(
        [INPUTS / "lm" / "unigram_only.arpa", LM], TEXT, model=letters, speech=speech
    )

    assert (
        result.conditions[0].cd_speech > 0
        and result.conditions[0].accuracy is result.calibration is None
    )
    assert "asrperf calibrate" in result.warnings[0]
    assert ranking.models[0].path == str(LM) and ranking.models[0].word_error_rate is None


@pytest.mark.parametrize(("heard", "errors"), [("the cat sat", 0), ("the bat mat", 2)])
def test_unit_errors_forgive_spikes_that_only_moved(letters, heard, errors):
    clean = spell("the cat sat")
    late = spell(heard).roll(2 * models.FRAME)  # Each letter now lies where a blank did.
    listener = idle_listener(load_recogniser(letters), {})
    probe = listener.probe(clean_trial([Recording("a", clean, "the cat sat")]))

    model = listener.recogniser
    losses = probe.losses(
        probe.joined({("a", (0, len(clean))): (model.features(late), 0)}, model).scores
    )

    assert losses["rehearsed_phone_loss"] > 5
    assert losses["rehearsed_unit_errors"] == pytest.approx(100 * errors / len("the cat sat"))


def test_a_calibration_belongs_to_its_recogniser(letters, tmp_path):
    options = {
        "model": letters,
        "speech": [(spell(line), line) for line in LINES],
        "noise": "white",
    }
    real = measure(snr=[0, -6, -8, -10, -12, -14, -17, -20], out=tmp_path / "rows.csv", **options)
    calibrate(tmp_path / "rows.csv", path := tmp_path / "calibration.json")

    easy, hard = estimate(calibration=path, snr=[0, -17], **options).conditions

    assert [easy.accuracy, hard.accuracy] == pytest.approx(
        [real.conditions[n].accuracy for n in (0, 6)], abs=20
    )
    assert easy.accuracy > hard.accuracy + 40
    with pytest.raises(InputError, match="was fitted for letters"):
        estimate(calibration=path, model="pocketsphinx", snr=0)


def test_word_pieces_through_a_ctc_head(tmp_path):
    lines = (ROOT / "scripts" / "probe_sentences.txt").read_text().upper().splitlines()
    tokenizer = models.piece_model(tmp_path / "pieces", lines)
    speech = [
        (models.tone_speech([n for p in tokenizer.encode(line) for n in (0, p)] + [0]), line)
        for line in lines[:5]
    ]

    result = extract(tmp_path / "phones", model=tmp_path / "pieces", speech=speech)

    assert accuracy(model=tmp_path / "pieces", speech=speech) == 100
    rewrites = PhoneModel.load(tmp_path / "phones").info["rewrites"]
    assert rewrites and list(rewrites) == result.backed_off
    assert all("".join(letters) == piece for piece, letters in rewrites.items())
    assert confusions(model=tmp_path / "phones", words=["there", "three", "juice"]).sawer < 50


@pytest.mark.parametrize(("head", "cause"), [(None, "no CTC head"), ("unloaded", "untrained")])
def test_an_encoder_decoder_needs_a_trained_ctc_head(tmp_path, head, cause):
    models.piece_model(
        tmp_path / "m", (ROOT / "scripts" / "probe_sentences.txt").read_text().splitlines(), head
    )
    with pytest.raises(InputError, match=cause):
        load_recogniser(tmp_path / "m")


def test_a_hybrid_model_with_ipa_phones(tmp_path):
    lexicon = {"schon": "ʃ o n", "sohn": "z o n", "nie": "n i"}
    phones = ["sil", "i", "n", "o", "z", "ʃ"]
    model = models.hybrid_model(tmp_path / "hybrid", lexicon, len(phones))

    def say(word):
        numbers = [phones.index(phone) for phone in ["sil", *lexicon[word].split(), "sil"]]
        return models.tone_speech([3 * n + k for n in numbers for k in range(3)], frames_each=4)

    speech = [(say(word), word) for word in lexicon] * 10
    extract(tmp_path / "phones", model=model, speech=speech)

    saved = PhoneModel.load(tmp_path / "phones")
    assert saved.phones == tuple(phones) and saved.blank is None
    assert saved.stay[1:].flatten().tolist() == pytest.approx(
        [0.75] * 15, abs=0.01
    )  # Not the aligner's 0.5.
    assert accuracy(model=model, speech=speech, words=list(lexicon)) == 100
    assert confusions(model=model, speech=speech, words=list(lexicon)).pairs[0].heard in (
        "schon",
        "sohn",
    )
    with pytest.raises(InputError, match="--speech"):
        confusions(model=model, words=list(lexicon))
    with pytest.raises(InputError, match="--words"):
        measure(model=model, speech=speech)


def test_text_in_another_script_is_called_out(tmp_path):
    labels = ["<blank>", "|", *"ДАНЕТ"]
    model = models.ctc_model(tmp_path / "ru", labels, blank=0)
    speech = [(spell("да нет", labels), "да нет")]

    assert accuracy(model=model, speech=speech) == 100
    assert "differ in case" in measure(model=model, speech=speech, keep_case=True).warnings[0]
    with pytest.raises(InputError, match="language and script"):
        confusions(model=model, speech=speech, lm=LM, text=TEXT)
    with pytest.raises(InputError, match="built-in speech is English"):
        estimate(model=model, snr=10)


def test_bad_models_are_named(tmp_path, refusal, letters):
    words = write_lines(tmp_path / "words.txt", ["on", "off"])
    assert "no such model folder" in refusal(
        "confusions", "--words", words, "--model", tmp_path / "absent"
    )
    assert "no hyperparams.yaml" in refusal("confusions", "--words", words, "--model", tmp_path)
    broken = models.write_model(tmp_path / "broken", "modules: !new:no.such.Thing\n")
    assert "cannot load" in refusal("confusions", "--words", words, "--model", broken)
    assert "no enhancement model" in refusal("estimate", "--words", words, "--denoiser", letters)


def test_a_spectral_mask_model(tmp_path, sentences):
    folder = models.mask_model(tmp_path / "ones")

    none, ones = estimate(
        speech=sentences[:2], snr=5, denoiser=["none", str(folder)], words=["on", "off"]
    ).conditions

    assert ones.denoiser == "ones" and ones.cd_speech == pytest.approx(none.cd_speech, rel=1e-3)


@pytest.mark.parametrize("rate", [8000, 48000])
def test_a_waveform_model_runs_at_its_own_rate(tmp_path, rate, recwarn):
    yaml = f"sample_rate: {rate}\nmodules: {{enhance_model: !new:tests.models.Halving []}}\n"
    wave = (torch.arange(16000) * 0.3).sin()

    result = load_denoiser(str(models.write_model(tmp_path / "m", yaml)))(wave)

    assert models.Halving.lengths[-1] == rate
    torch.testing.assert_close(result[500:-500], wave[500:-500] / 2, atol=1e-3, rtol=0)


def test_a_sepformer_must_have_one_source(tmp_path):
    from speechbrain.inference.separation import SepformerSeparation

    one, two = (str(models.sepformer(tmp_path / f"m{n}", n)) for n in (1, 2))
    wave = torch.randn(4001)

    expected = SepformerSeparation.from_hparams(one).separate_batch(wave[None])[0, :, 0]

    torch.testing.assert_close(load_denoiser(one)(wave), expected)
    with pytest.raises(InputError, match="2 sources"):
        load_denoiser(two)


@pytest.fixture(scope="module")
def wav2vec2(tmp_path_factory):
    from recipes.wav2vec2.wrap import wrap

    try:
        return wrap(tmp_path_factory.mktemp("wav2vec2"))
    except OSError:
        pytest.skip("facebook/wav2vec2-base-960h cannot be downloaded")


def test_wav2vec2_gets_its_shipped_calibration(wav2vec2, sentences):
    result = estimate(model=wav2vec2, speech=sentences[:2], method="cepstral")
    assert result.calibration == "built-in" and result.conditions[0].accuracy > 85


def test_wav2vec2_follows_the_built_in_speech(wav2vec2):
    result = confusions(model=wav2vec2, words=["start", "star"])
    assert not result.warnings and result.pairs[0].heard == "star"


@pytest.mark.skipif(not MEMORY.exists(), reason="only Linux tells the memory in use")
def test_memory_does_not_grow_with_each_new_length_of_utterance(wav2vec2):
    recogniser, megabytes = load_recogniser(wav2vec2), []
    for samples in range(20_000, 16_000, -250):
        recogniser.frame_scores(torch.randn(samples))
        megabytes.append(int(MEMORY.read_text().split()[1]) * mmap.PAGESIZE / 1e6)

    assert megabytes[-1] < megabytes[0] + 150
    assert torch.backends.mkldnn.enabled


def test_wav2vec2(wav2vec2, sentences, tmp_path):
    assert accuracy(model=wav2vec2, speech=sentences[:4]) > 85
    extract(tmp_path / "phones", model=wav2vec2, speech=sentences)

    result = confusions(model=tmp_path / "phones", words=["cat", "kat", "cab", "elephant"], top=1)

    assert (
        result.pairs[-1].spoken == "elephant"
        and result.pairs[0].probability > 10 * result.pairs[-1].probability
    )
