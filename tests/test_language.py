"""Language models, texts, word lists and lexicons, as users save them."""

import random
import subprocess
import sys

import asrperf_kenlm as kenlm
import numpy as np
import pocketsphinx
import pytest
import torch

from speechbrain_asrperf import InputError, SMRPerplexity, perplexity
from speechbrain_asrperf.language.arpa import LN_10, read_arpa, write_arpa
from speechbrain_asrperf.language.lexicon import ARPABET, Lexicon, PlainLexicon, read_lexicon
from speechbrain_asrperf.language.text import Tokeniser
from tests.conftest import INPUTS, SHARED, STORED, needs_shared_data, write_lines

LM, TEXT = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
CLEAN = pytest.approx((5.442713, 7.057926, 29), rel=1e-6)
BAD_MODELS = {
    "truncated.arpa": ":71: the file ends early",
    "wrong_counts.arpa": "promises 41 2-grams, but the file has 39",
    "positive_logprob.arpa": ":39: positive log-probability",
    "decimal_comma.arpa": ":7: '-0,577791' is not a number",
    "no_sentence_markers.arpa": "lacks the sentence markers",
}
BAD_LEXICONS = {
    "unknown_phone.dict": ":4: 'cap' uses phone 'PP'",
    "no_phones.dict": ":9: 'light' has no",
}


def files(folder, but):
    return [
        pytest.param(p, id=p.name) for p in sorted((INPUTS / folder).iterdir()) if p.name not in but
    ]


def figures(**task):
    result = perplexity(**task)
    return result.perplexity, result.smr_perplexity, result.tokens


@pytest.mark.parametrize("lm", files("lm", {*BAD_MODELS, "unigram_only.arpa"}))
def test_model_quirks_change_nothing(lm):
    assert figures(lm=lm, text=TEXT) == CLEAN


@pytest.mark.parametrize("name", ["probing.bin", "trie.bin"])
def test_kenlm_binaries(name):
    assert figures(lm=STORED / name, text=TEXT) == CLEAN


def test_a_binary_without_words_asks_for_them(refusal):
    assert "does not list its words" in refusal(
        "perplexity", "--lm", STORED / "wordless.bin", "--text", TEXT
    )


def test_unigram_model():
    expected = pytest.approx((12.690004, 14.934205, 29), rel=1e-6)
    assert figures(lm=INPUTS / "lm" / "unigram_only.arpa", text=TEXT) == expected


@pytest.mark.parametrize(("name", "cause"), BAD_MODELS.items())
def test_bad_models_name_file_and_cause(name, cause, refusal):
    message = refusal("perplexity", "--lm", INPUTS / "lm" / name, "--text", TEXT)
    assert name in message and cause in message


@pytest.mark.parametrize("text", files("text", {"unknown_word.txt", "empty.txt"}))
def test_text_quirks_change_nothing(text):
    assert figures(lm=LM, text=text) == CLEAN


@pytest.mark.parametrize("lm", [LM, INPUTS / "lm" / "no_unk.arpa", STORED / "trie.bin"])
def test_an_unknown_word_is_reported_and_left_out(lm):
    result = perplexity(lm=lm, text=INPUTS / "text" / "unknown_word.txt")

    expected = pytest.approx((5.621040, 7.346391, 28, 100 / 23), rel=1e-6)
    assert (result.perplexity, result.smr_perplexity, result.tokens, result.oov_rate) == expected
    assert "'zorblat'" in result.warnings[0] and "left out" in result.warnings[0]


@pytest.mark.parametrize(
    "words", files("words", {"weights.txt", "phrases.txt", "unknown_word.txt", "empty.txt"})
)
def test_list_quirks_change_nothing(words):
    assert figures(words=words) == pytest.approx((8, 8, 8))


def test_weights_and_phrases():
    assert figures(words=INPUTS / "words" / "weights.txt")[:2] == pytest.approx((5.152323, 6.25))
    assert figures(words=INPUTS / "words" / "phrases.txt") == pytest.approx((6, 6, 6))


def test_a_spreadsheet_list_is_read_or_refused():
    assert perplexity(words=['"go"\t"3"', '"stop"\t"1"']) == perplexity(words=["go\t3", "stop\t1"])
    for line in ("go,3", "go;1,5", '"go","3"'):
        with pytest.raises(InputError, match="after a tab"):
            perplexity(words=[line])


def test_text_says_how_often_entries_are_spoken():
    result = perplexity(words=["on\t3", "off\t1"], text=["on", "Off!", "off"])
    assert result.perplexity == pytest.approx((4 / 3 * 4 * 4) ** (1 / 3))


def test_empty_files(refusal):
    assert "list is empty" in refusal("perplexity", "--words", INPUTS / "words" / "empty.txt")
    assert "text is empty" in refusal(
        "perplexity", "--lm", LM, "--text", INPUTS / "text" / "empty.txt"
    )


def test_other_encodings_are_named(tmp_path, refusal):
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        (tmp_path / "list.txt").write_text("café\nthé\n", encoding=encoding)
        assert "not UTF-8" in refusal("perplexity", "--words", tmp_path / "list.txt")


def test_mostly_unknown_text_gets_the_likely_cause(tmp_path):
    with pytest.raises(InputError, match="differ in case"):
        perplexity(lm=LM, text=INPUTS / "text" / "upper_case.txt", keep_case=True)
    assert "language" in perplexity(lm=LM, text=["le chat est a la maison"]).warnings[0]
    lines = [
        "\\data\\",
        "ngram 1=4",
        "\\1-grams:",
        "-1 <s>",
        "-1 </s>",
        "-1 ▁c",
        "-1 at",
        "\\end\\",
    ]
    with pytest.raises(InputError, match="word pieces"):
        perplexity(lm=write_lines(tmp_path / "pieces.arpa", lines), text=["cat"])


def test_words_that_differ_only_in_case_are_not_merged(tmp_path):
    (tmp_path / "cased.arpa").write_text(LM.read_text().replace("bat", "Cat"))
    with pytest.raises(InputError, match="--keep-case"):
        perplexity(lm=tmp_path / "cased.arpa", text=TEXT)
    text = TEXT.read_text().replace("bat", "Cat").splitlines()
    assert figures(lm=tmp_path / "cased.arpa", text=text, keep_case=True) == CLEAN


def test_combining_marks_stay_in_words():
    assert Tokeniser()("नमस्ते, cafe\u0301.") == ["नमस्ते", "café"]


def test_smr_module_pools_padded_tokens():
    log_probs = -torch.rand(2, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    lengths = torch.tensor([1.0, 0.6])
    tokens = torch.cat([log_probs[0], log_probs[1, :3]]).exp()

    assert SMRPerplexity()(log_probs, lengths) == pytest.approx(float(tokens.rsqrt().mean() ** 2))
    assert torch.autograd.gradcheck(SMRPerplexity(), (log_probs.requires_grad_(), lengths))


@pytest.mark.parametrize("lexicon", files("lexicon", BAD_LEXICONS))
def test_lexicon_quirks_change_nothing(lexicon):
    expected = {}
    for word, *phones in map(
        str.split, (INPUTS / "lexicon" / "clean.dict").read_text().splitlines()
    ):
        expected.setdefault(word, []).append(tuple(phones))

    entries = read_lexicon(lexicon, ARPABET)

    assert {word: entries[word] for word in entries.keys() - {"a4", "cat5"}} == expected


@pytest.mark.parametrize(("name", "cause"), BAD_LEXICONS.items())
def test_bad_lexicons(name, cause):
    with pytest.raises(InputError, match=name + cause):
        read_lexicon(INPUTS / "lexicon" / name, ARPABET)


def test_other_phone_sets_keep_case_and_digits(tmp_path):
    path = write_lines(tmp_path / "lexicon", ["schön 1.0 S 2 n", "ma m a1", "so s o"])
    entries = read_lexicon(path, ["S", "s", "2", "n", "m", "a", "a1", "o"])
    assert entries == {"schön": [("S", "2", "n")], "ma": [("m", "a1")], "so": [("s", "o")]}


def test_long_phrases_have_few_variants():
    variants = Lexicon({"a": [("AH",), ("EY",)]}).pronounce(" ".join("a" * 30))
    assert len(variants) == 8 and variants[0] == ("AH",) * 30


def _agrees_with_kenlm(path, tmp_path):
    model, draw = read_arpa(path), random.Random(0)
    write_arpa(tmp_path / "copy.arpa", model)
    oracle = kenlm.Model(str(tmp_path / "copy.arpa"))
    grams = [model.grams(order).tolist() for order in range(1, model.order + 1)]
    for _ in range(200):  # Sentences of the model's own n-grams reach every order.
        numbers = [number for _ in range(3) for number in draw.choice(draw.choice(grams))]
        words = [word for number in numbers if not (word := model.words[number]).startswith("<")]
        expected = [score for score, *_ in oracle.full_scores(" ".join(words))]
        np.testing.assert_allclose(model.log_probs([words]) / LN_10, expected, atol=1e-4)


def test_scores_agree_with_kenlm(tmp_path):
    _agrees_with_kenlm(LM, tmp_path)


@needs_shared_data
@pytest.mark.parametrize("path", sorted(SHARED.glob("lm/*")), ids=lambda path: path.name)
def test_real_models_agree_with_kenlm(path, tmp_path):
    _agrees_with_kenlm(path, tmp_path)


@needs_shared_data
def test_real_lexicons_load():
    ipa = SHARED / "lexicon" / "mfa_english_us_reduced.dict"
    phones = {
        phone for line in ipa.read_text().splitlines() for phone in line.split("\t")[-1].split()
    }
    assert read_lexicon(ipa, phones)["'d"][0] == ("ɪ", "d")
    phones = {*ARPABET, "IA"}  # The GRID lexicon is British.
    for name, word, first in [
        ("cmudict.dict.gz", "'bout", "B AW T"),
        ("htk_prosodylab_eng.dict.gz", "a", "AH"),
        ("an4.dic", "and", "AE N D"),
        ("kaldi_an4_lexiconp.txt", "and", "AE N D"),
        ("kaldi_grid_lexicon.txt", "bin", "B IH N"),
        ("turtle.dic", "and", "AE N T"),
    ]:
        assert read_lexicon(SHARED / "lexicon" / name, phones)[word][0] == tuple(first.split())
    basic = read_lexicon(SHARED / "lexicon" / "mfa_basic.txt", ARPABET, strict=False)
    assert basic["this"] == [("DH", "IH", "S")]


@pytest.mark.parametrize("arguments", [["--help"], ["perplexity"]])
def test_light_commands_never_import_torch(arguments):
    script = (
        "import sys, contextlib; from speechbrain_asrperf.cli.main import main\n"
        f"with contextlib.suppress(SystemExit): assert main({arguments}) == 0\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize("phones", [ARPABET, {phone.lower() for phone in ARPABET - {"ZH", "AO"}}])
def test_the_built_in_dictionary_reads_as_any_lexicon_does(phones):
    path = pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")
    assert dict(PlainLexicon(path, phones)) == read_lexicon(path, phones, strict=False)
