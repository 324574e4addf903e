"""The user's speech sets the level of the word error rates that ``rank-lms`` predicts."""

import pytest

from speechbrain_asrperf import measure, rank_lms
from tests.conftest import INPUTS, SHARED, needs_shared_data, noisy, word_loop

LM, UNIGRAM = INPUTS / "lm" / "clean.arpa", INPUTS / "lm" / "unigram_only.arpa"
TEXT = INPUTS / "text" / "clean.txt"


def test_rough_speech_raises_the_level_and_keeps_the_order(sentences):
    speech = [(noisy(wave, 0.02), text) for wave, text in sentences]

    usual, rough = (rank_lms([UNIGRAM, LM], TEXT, speech=x).models for x in (None, speech))
    in_noise, _ = rank_lms([UNIGRAM, LM], TEXT, speech=speech, noise="pink", snr=10).models

    assert [x.path for x in rough] == [x.path for x in usual]
    assert usual[0].word_error_rate + 10 < rough[0].word_error_rate < in_noise.word_error_rate


@pytest.mark.parametrize("count, cause", [(1, "so little speech"), (12, "lacks sounds")])
def test_speech_that_cannot_be_rehearsed_leaves_the_level_and_says_so(count, cause, sentences):
    text, speech = ["the cat sat", "write"], sentences[1:2] * count
    usual, other = (rank_lms(LM, text, speech=x).models[0] for x in (None, speech))

    assert other.word_error_rate == usual.word_error_rate
    assert any("not for yours" in warning and cause in warning for warning in other.warnings)


def test_speech_with_the_wrong_transcripts_does_not_set_the_level(sentences):
    waves, texts = zip(*sentences, strict=True)
    speech = list(zip(waves, reversed(texts), strict=True))

    usual, other = (rank_lms(LM, TEXT, speech=x).models[0] for x in (None, speech))

    assert other.word_error_rate == usual.word_error_rate
    assert any("transcripts do not fit" in warning for warning in other.warnings)


@needs_shared_data
def test_with_hard_speech_the_predicted_rate_is_that_of_pocketsphinx(tmp_path):
    from recipes.corpus import Corpus, transcribed

    corpus = Corpus(SHARED)
    spoken = transcribed(corpus.speech("test", "librispeech_test_other"))
    speech, others = spoken[::2], spoken[1::2]
    text = [line for _, line in others]
    more = [one.text for one in corpus.speech("test", "librispeech_test_clean")]
    lm = word_loop(tmp_path / "lm.arpa", sorted(set(" ".join(text + more).split())))

    real = 100 - measure(lm=lm, text=text, speech=others).conditions[0].accuracy
    without, given = (rank_lms(lm, text, speech=x).models[0] for x in (None, speech))

    assert abs(given.word_error_rate - real) < 8 < real - without.word_error_rate


@needs_shared_data
def test_very_clear_speech_does_not_take_the_best_model_to_no_errors(tmp_path):
    from recipes.corpus import SPLIT, Corpus, transcribed

    corpus = Corpus(SHARED)
    arctic = [one for side in SPLIT["noises"] for one in corpus.speech(side, "cmu_arctic")]
    spoken = transcribed([one for one in arctic if one.labels["speaker"] == "bdl"])
    speech, others = spoken[::2], spoken[1::4]
    text = [line for _, line in others]
    more = [one.text for one in corpus.speech("test", "librispeech_test_clean")]
    lms = [
        word_loop(tmp_path / f"{len(lines)}.arpa", sorted(set(" ".join(lines).split())))
        for lines in (text, text + more)
    ]

    real = [100 - measure(lm=lm, speech=others).conditions[0].accuracy for lm in lms]
    without, given = (
        [m.word_error_rate for m in rank_lms(lms, text, speech=x).models] for x in (None, speech)
    )

    assert given == pytest.approx(real, abs=6) and given[1] < without[1] - 4
    assert given[0] / without[0] == pytest.approx(given[1] / without[1])
