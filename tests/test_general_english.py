"""What is taken to be said when no task is given."""

import pytest

from recipes.corpus import SPLIT, Corpus, transcribed
from speechbrain_asrperf import estimate, measure, perplexity
from speechbrain_asrperf.estimation import setup
from tests.conftest import SHARED, needs_shared_data


def accuracy(**options):
    return estimate(method="cepstral", noise="pink", snr=25, **options).conditions[0].accuracy


def test_the_transcripts_are_the_text_unless_there_is_another(sentences):
    waves, texts = map(list, zip(*sentences, strict=True))
    easy = ["thank you very much", "i do not know what you want me to do"]

    assert accuracy(speech=sentences) == pytest.approx(accuracy(speech=sentences, text=texts))
    assert abs(accuracy(speech=sentences) - accuracy(speech=waves)) > 1
    bare = accuracy(speech=waves, text=easy)  # Transcripts still give the allowance for misfit.
    assert accuracy(speech=sentences, text=easy) == pytest.approx(bare, abs=1)


@pytest.mark.parametrize(
    ("transcripts", "words"),
    [
        (["The cat sat."] * 33, 0),
        (["The cat sat, Xqzzy!"] * 34, 136),
        (["кошка спит на диване, the cat"] * 60, 0),
        (["the cat sat"] * 5000, 2000),
        (["the cat sat " * 5000], 2000),
    ],
)
def test_transcripts_must_be_enough_and_english_and_are_sampled(transcripts, words):
    listener = setup.idle_listener(setup.recogniser_of({}), {})

    assert len(" ".join(setup.text_from(transcripts, listener) or []).split()) == words


@needs_shared_data
def test_the_built_in_text_is_as_hard_as_real_ones():
    texts = [Corpus(SHARED).sentences(name) for name in SPLIT["texts"]["test"]]

    real = [perplexity(text=map(" ".join, text[::50])).perplexity for text in texts]

    assert min(real) < perplexity().perplexity < max(real)


@needs_shared_data
def test_estimate_agrees_with_measure_on_the_same_options():
    speech = transcribed(Corpus(SHARED).speech("fit", "librispeech_test_clean")[::12])

    (real,), (found,) = (run(speech=speech).conditions for run in (measure, estimate))

    assert found.in_range
    assert found.low - real.standard_error < real.accuracy < found.high + real.standard_error
