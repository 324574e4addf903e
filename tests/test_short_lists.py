"""Tasks of so few words that the errors of each one's estimate do not average out."""

import json
import operator
import random
from collections import Counter

import pytest

from speechbrain_asrperf import InputError, calibrate, estimate, measure
from speechbrain_asrperf.estimation.calibration import with_log_odds
from speechbrain_asrperf.language.task import read_task
from tests.conftest import SHARED, STORED, needs_shared_data
from tests.test_unknown_words import LM

WORDS = ["yes", "no", "stop", "left", "right", "seven", "house", "happy", "down", "nine"]


@pytest.mark.parametrize("seed", range(5))
def test_concentration_is_the_share_of_pairs_of_known_words_that_match(seed):
    draw = random.Random(seed)
    said = ["the", *draw.choices(["the", "cat", "sat", "zebra"], k=draw.randint(1, 30))]
    known = [word for word in said if word != "zebra"]
    pairs = sum(a == b for a in known for b in known) / len(known) ** 2

    as_list = read_task(["the", "cat", "sat"], None, said)
    as_sentences = read_task(None, LM, [" ".join(said[:2]), *said[2:]])

    assert [as_list.concentration, as_sentences.concentration] == pytest.approx([pairs, pairs])


def test_weights_in_a_list_count():
    assert read_task(["yes\t3", "no\t1"], None, None).concentration == pytest.approx(10 / 16)


@pytest.mark.parametrize(
    "task", [{"words": ["happy"]}, {"words": WORDS, "text": ["no"] * 19 + ["yes"]}]
)
def test_one_word_gets_no_confident_number(task):
    result = estimate(**task, snr=10)

    (condition,) = result.conditions
    assert (condition.in_range, condition.low, condition.high) == (False, 0, 100)
    assert "concentration" in result.warnings[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_correction_keeps_the_order_and_the_ceiling(seed):
    draw = random.Random(seed)
    ceiling, added = draw.uniform(1, 100), draw.random()
    accuracies = [0, *sorted(draw.uniform(0, ceiling) for _ in range(20)), ceiling]

    moved = [with_log_odds(x, ceiling, added) for x in accuracies]

    assert moved == sorted(moved) and [moved[0], moved[-1]] == pytest.approx([0, ceiling])
    assert all(map(operator.gt, moved[1:-1], accuracies[1:-1], strict=True))
    assert [with_log_odds(x, ceiling, 0) for x in accuracies] == accuracies


def test_a_calibration_on_that_very_word_is_confident(spoken_words, tmp_path):
    word = Counter(text for _, text in spoken_words).most_common(1)[0][0]
    speech = [(wave, text) for wave, text in spoken_words if text == word]
    speech = [(wave * (1 - n / 20), text) for wave, text in speech for n in range(8)]
    task = {"words": [word], "noise": "babble"}
    measure(speech=speech, **task, snr=[30, 10, 5, 0, -5, -10], out=tmp_path / "rows.csv")
    calibrate(tmp_path / "rows.csv", tmp_path / "mine.json")

    (result,) = estimate(calibration=tmp_path / "mine.json", **task, snr=20).conditions

    assert result.in_range and result.high - result.low < 100


@needs_shared_data
@pytest.mark.parametrize("words", [["yes", "no"], ["stop", "go", "up"]])
def test_the_interval_holds_real_decoding(words):
    from recipes.corpus import Corpus, transcribed

    corpus = Corpus(SHARED)
    said = [x for x in corpus.speech("test", "speech_commands_test") if x.text in words]
    options = {"words": words, "noise": corpus.noise("cafe"), "snr": [30, 15]}

    real = measure(speech=transcribed(said), **options).conditions
    estimated = estimate(**options).conditions

    for one, truth in zip(estimated, real, strict=True):
        assert one.in_range and one.low <= truth.accuracy <= one.high
        assert one.high - one.low < 60


def test_a_file_of_format_version_3_still_opens():
    """The file is as a release wrote it, and the figures are those that it gave."""
    options = {"words": WORDS[:3], "noise": "pink", "snr": 15}

    (result,) = estimate(calibration=STORED / "calibration-3.json", **options).conditions

    assert [result.accuracy, result.low, result.high] == pytest.approx([86.4, 68.3, 100.0], abs=0.5)


@pytest.mark.parametrize("name", ["tilt", "concentration"])
@pytest.mark.parametrize("value", [-2, 2, "x", None, [0]])
def test_damage_to_its_notes_is_refused(name, value, tmp_path):
    document = json.loads((STORED / "calibration-3.json").read_text())
    document["estimators"][0]["notes"][name] = value
    (tmp_path / "c.json").write_text(json.dumps(document))

    with pytest.raises(InputError, match=r"c\.json"):
        estimate(calibration=tmp_path / "c.json", words=WORDS)
