"""`estimate`, `simulate`, `measure` and `calibrate` together, with the real decoder."""

import io
import json
import shutil
import subprocess
import sys

import jiwer
import pocketsphinx
import pytest
import soundfile
import torch

from speechbrain_asrperf import InputError, estimate, measure, simulate
from speechbrain_asrperf.acoustics.sphinx import decoding
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.cli.main import main
from speechbrain_asrperf.estimation.hypotheses import read_hypotheses
from speechbrain_asrperf.estimation.rows import read_rows
from speechbrain_asrperf.estimation.scoring import score
from speechbrain_asrperf.tables import read_table
from tests.conftest import INPUTS, SHARED, needs_shared_data, write, write_lines, write_speech

WORDS = INPUTS / "words" / "clean.txt"


@pytest.fixture
def task(tmp_path, spoken_words):
    """The options for 16 isolated words."""
    words = write_lines(tmp_path / "words.txt", [text for _, text in spoken_words])
    return "--speech", write_speech(tmp_path / "speech", spoken_words[:16]), "--words", words


def test_the_example_runs_from_anywhere(tmp_path):
    command = [
        sys.executable,
        "-c",
        "import speechbrain_asrperf.cli.main as m; m.main()",
        "estimate",
        "--json",
    ]
    result = json.loads(
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    )

    accuracies = [condition["accuracy"] for condition in result["conditions"]]
    assert (
        accuracies == sorted(accuracies, reverse=True) and accuracies[0] > 80 > 50 > accuracies[-1]
    )
    assert all(c["low"] < c["accuracy"] < c["high"] and c["in_range"] for c in result["conditions"])
    assert (result["recogniser"], result["calibration"]) == ("pocketsphinx/en-us", "built-in")


def test_every_combination_and_the_same_seed_the_same_result(run, task):
    arguments = [
        "estimate",
        *task,
        "--noise",
        "hum",
        "--noise",
        "white",
        "--snr",
        "-5,clean",
        "--denoiser",
        "none,wiener",
    ]

    first, again, other = (run(*arguments, "--seed", seed) for seed in (1, 1, 2))

    assert [(c["noise"], c["snr"], c["denoiser"]) for c in first["conditions"]] == [
        (*noise, denoiser)
        for noise in (("hum", -5), (None, None), ("white", -5))
        for denoiser in ("none", "wiener")
    ]
    assert first == again != other


def test_the_method_follows_the_inputs(sentences):
    untranscribed = {"speech": [wave for wave, _ in sentences[:2]], "snr": 10, "words": WORDS}

    assert estimate(snr=10, words=WORDS).method == "rehearsal"
    assert estimate(**untranscribed).method == "cepstral"
    assert estimate(**untranscribed | {"speech": sentences[:5]}).method == "cepstral"  # Too little.
    assert estimate(**untranscribed | {"speech": sentences}).method == "rehearsal"
    with pytest.raises(InputError, match="transcripts in the recogniser's words"):
        estimate(method="rehearsal", **untranscribed | {"speech": [(sentences[0][0], "1 2 3")]})


@pytest.mark.parametrize("method", ["rehearsal", "cepstral"])
def test_close_words_are_harder_than_distinct_ones(method):
    close = ["bat", "cat", "hat", "pat", "fat", "bet", "pet", "cap", "tap", "tat"]
    apart = [
        "elephant",
        "umbrella",
        "motorcycle",
        "strawberry",
        "photograph",
        "chocolate",
        "yesterday",
        "computer",
        "november",
        "dinosaur",
    ]

    (hard,), (easy,) = (
        estimate(words=words, snr=15, method=method).conditions for words in (close, apart)
    )

    assert hard.accuracy + 15 < easy.accuracy


def test_rehearsal_names_the_words_that_fail_first():
    (clean,) = estimate(words=["elephant", "fifteen", "fifty", "umbrella", "motorcycle"]).conditions
    assert {clean.weakest[0].spoken, clean.weakest[0].heard} == {"fifteen", "fifty"}


def test_the_target_snr_is_the_lowest_that_holds():
    options = {"words": WORDS, "noise": "white", "method": "cepstral"}
    (needed,) = estimate(target=40, snr=10, **options).needed

    below, at = estimate(snr=[needed.snr - 1, needed.snr], **options).conditions

    assert below.accuracy < 40 <= at.accuracy
    assert estimate(target=99.9, snr=10, **options).needed[0].snr is None


@pytest.mark.parametrize("target", [40, 75, 95])
def test_the_target_snrs_interval_is_where_the_accuracys_bounds_cross(target):
    options = {"words": WORDS, "noise": "white", "method": "cepstral"}
    sweep = estimate(snr=range(-10, 41), target=target, **options)

    def first(figure):
        held = (c.snr for c in sweep.conditions if c.in_range and getattr(c, figure) >= target)
        return next(held, None)

    (needed,) = sweep.needed
    assert (needed.low, needed.snr, needed.high) == tuple(map(first, ("high", "accuracy", "low")))
    assert needed.low is not None


def test_an_easy_list_reaches_its_target():
    words = ["turn on the kitchen lights", "play some jazz music", "what is the weather tomorrow"]
    result = estimate(words=words, snr=None, noise="pink", target=90)
    assert result.conditions[0].in_range and 0 < result.needed[0].snr < 25


def test_an_unfitted_language_weight_gets_no_confident_number():
    result = estimate(words=WORDS, snr=10, lm_weight=20, method="cepstral")
    (condition,) = result.conditions
    assert (condition.in_range, condition.low, condition.high) == (
        False,
        0,
        100,
    ) and "lm_weight" in result.warnings[0]


def test_simulated_snr_is_speech_frame_power_over_noise_power(tmp_path):
    burst = 0.1 * (torch.arange(48000) * 0.2).sin() * (torch.arange(48000) < 16000)
    simulate(tmp_path, speech=[burst], noise="pink", snr=7)

    clean, mixed = (read_audio(next((tmp_path / side).iterdir())) for side in ("clean", "noisy"))

    assert 10 * (0.005 / (mixed - clean).square().mean()).log10() == pytest.approx(7, abs=0.1)


def test_simulate_never_destroys_files(tmp_path, sentences):
    options = {"speech": sentences[:2], "snr": 5}
    simulate(tmp_path, **options)
    write(tmp_path / "denoised" / "keep.wav", sentences[0][0])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    with pytest.raises(InputError, match="lasts"):
        simulate(tmp_path, denoiser=["none", lambda wave: wave[:5000]], **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    simulate(tmp_path, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    write(tmp_path / "clean" / "mine.wav", sentences[0][0])
    with pytest.raises(InputError, match=r"mine\.wav is not from an earlier simulation"):
        simulate(tmp_path, **options)


def test_dictation_matches_pocketsphinx_run_directly(tmp_path, sentences):
    manifest = simulate(tmp_path, speech=sentences[:3], noise="pink", snr=25).manifest
    decoder, heard = pocketsphinx.Decoder(loglevel="FATAL"), []
    for _, row in read_table(manifest):
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw(
            soundfile.read(tmp_path / row["noisy_wav"], dtype="int16")[0].tobytes(), full_utt=True
        )
        decoder.end_utt()
        heard.append(decoder.hyp().hypstr)

    (result,) = measure(manifest=manifest).conditions

    assert result.accuracy == pytest.approx(
        100 - 100 * jiwer.wer([text for _, text in sentences[:3]], heard)
    )


def test_phrases_and_an_arpa_model_decode(sentences, tmp_path):
    lines = [text for _, text in sentences[:3]]
    vocabulary = sorted({word.upper() for line in lines for word in line.split()} | {"<s>", "</s>"})
    arpa = [
        "\\data\\",
        f"ngram 1={len(vocabulary)}",
        "\\1-grams:",
        *(f"-1.5 {w}" for w in vocabulary),
        "\\end\\",
    ]
    rivals = [line.rpartition(" ")[0] + " elephant" for line in lines]

    (listed,) = measure(speech=sentences[:3], words=rivals + lines).conditions
    (dictated,) = measure(
        speech=sentences[:3], lm=write_lines(tmp_path / "lm.arpa", arpa)
    ).conditions

    assert (listed.accuracy, listed.words) == (100, 3)
    assert dictated.accuracy > 85 and dictated.words == len(" ".join(lines).split())


def test_measure_resumes(run, task, tmp_path, monkeypatch):
    rows, calls, decode = tmp_path / "rows.csv", [], decoding.decode
    monkeypatch.setattr(
        decoding, "decode", lambda *arguments: calls.append(1) or decode(*arguments)
    )

    first = run("measure", *task, "--snr", "0", "--out", rows)
    both = run("measure", *task, "--snr", "0,30", "--out", rows)

    assert (
        len(calls) == len(read_rows(rows)) == 2 and both["conditions"][0] == first["conditions"][0]
    )
    assert both["conditions"][0]["accuracy"] + 30 < both["conditions"][1]["accuracy"]
    run("measure", *task, "--snr", "0", "--seed", "1", "--out", rows)
    assert len(calls) == 3


def test_measure_leaves_another_file_alone(task, tmp_path, refusal):
    notes = write_lines(tmp_path / "notes.csv", ["a,b", "1,2"])
    assert "not written by" in refusal("measure", *task, "--out", notes)
    assert notes.read_text() == "a,b\n1,2\n"


def test_the_round_trip_through_an_outside_denoiser_and_recogniser(run, refusal, task, tmp_path):
    out, rows, fitted = tmp_path / "sim", tmp_path / "rows.csv", tmp_path / "mine.json"
    run("simulate", *task[:2], "--noise", "white", "--snr", "30,20,15,10,5,0", "--out", out)
    pairs = "--manifest", out / "manifest.csv"
    shutil.copytree(out / "clean", tmp_path / "perfect")
    # This outside recogniser gets one word in 16 wrong for every 2 dB below 30.
    manifest = [row for _, row in read_table(out / "manifest.csv")]
    lines = [
        f"{r['id']} {r['wrd'].upper() * (n % 16 >= (30 - float(r['snr'])) // 2)}"
        for n, r in enumerate(manifest)
    ]
    heard = write_lines(tmp_path / "heard.txt", lines)
    perfect = write_lines(
        tmp_path / "perfect.csv", ["ID,text", *(f"{r['id']},{r['wrd']}" for r in manifest)]
    )
    processed = "--processed", f"perfect={tmp_path / 'perfect'}"

    hypotheses = "--hypotheses", f"none={heard}", "--hypotheses", f"perfect={perfect}"
    real = run(
        "measure", *pairs, *task[2:], *processed, *hypotheses, "--recogniser", "mine", "--out", rows
    )
    assert run("calibrate", rows, "--out", fitted)["rmse"] < 10
    estimated = run("estimate", *pairs, *task[2:], *processed, "--calibration", fitted)

    accuracies = [c["accuracy"] for c in real["conditions"]]
    assert accuracies == [100, 100, 68.75, 100, 56.25, 100, 37.5, 100, 25, 100, 6.25, 100]
    assert [c["accuracy"] for c in estimated["conditions"]] == pytest.approx(accuracies, abs=10)
    assert [c["denoiser"] for c in estimated["conditions"]] == ["none", "perfect"] * 6
    assert estimated["recogniser"] == "mine"
    assert "say which audio" in refusal("measure", *pairs, *processed, "--hypotheses", heard)
    assert "has no line for" in refusal(
        "measure", *pairs, "--hypotheses", write_lines(heard, lines[1:])
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["a go on", "b"],
        ["a\tgo on", "b\t"],
        ["a,go on", "b,"],
        ["ID;text", "a;go on", "b;"],
        ["text,ID", "go on,a", ",b"],
    ],
)
def test_hypothesis_formats(lines, tmp_path):
    assert read_hypotheses(write_lines(tmp_path / "heard.txt", lines)) == {"a": "go on", "b": ""}


def test_insertions_count_and_an_entry_is_wholly_right_or_wrong():
    said, heard = [["turn", "left"], ["go"]], [["turn", "right"], ["go", "on", "and", "on"]]
    assert score(said, heard, isolated=False).accuracy == pytest.approx(-100 / 3)
    assert score(said, heard, isolated=True).accuracy == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("estimate --snr loud", "'loud' is not a number"),
        ("estimate --snr nan", "not a number"),
        ("estimate --noise absent.wav", "built-in noises"),
        ("estimate --denoiser magic", "no denoiser 'magic'"),
        ("estimate --device cuda:99", "--device cpu"),
        ("estimate --clean .", "--noisy"),
        ("estimate --calibration absent.json", "cannot read absent.json"),
        ("estimate --target 200", "between 0 and 100"),
        ("estimate --processed folder", "NAME=PATH"),
        (f"estimate --lm {INPUTS}/lm/clean.arpa", "--text"),
        (f"confusions --words {WORDS} --lm x --text y", "not both"),
        (f"confusions --words {WORDS} --top -1", "--top"),
        (f"confusions --words {WORDS} --lm-weight 0", "--lm-weight"),
        (f"confusions --words {WORDS} --model {WORDS}", "not a phone model"),
        ("rank-lms absent.arpa --text x", "cannot read absent.arpa"),
        ("simulate", "--out"),
        ("guess", "invalid choice"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause, refusal):
    assert cause in refusal(*arguments.split())


def test_tables(capsys, task, tmp_path):
    lm, text = INPUTS / "lm" / "clean.arpa", INPUTS / "text" / "clean.txt"
    for arguments, expected in [
        (["estimate", *task, "--snr", "5", "--target", "50"], "Lowest SNR for 50%"),
        (["simulate", *task, "--out", tmp_path / "sim"], "lists 16 pairs"),
        (["measure", *task], "standard error"),
        (["perplexity", "--lm", lm, "--text", text], "5.442713"),
        (["confusions", "--words", WORDS], "write = right"),
        (["rank-lms", lm, "--text", text], "predicted WER"),
        (["extract", "--out", tmp_path / "phones"], "decoder"),
    ]:
        assert main(list(map(str, arguments))) == 0
        assert expected in capsys.readouterr().out


def test_an_ascii_terminal_gets_escapes(tmp_path, monkeypatch):
    lexicon, out = write_lines(tmp_path / "lexicon", ["café K AE F EY"]), io.BytesIO()
    words = write_lines(tmp_path / "words", ["café", "coffee"])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out, "ascii"))

    assert main(["confusions", "--words", str(words), "--lexicon", str(lexicon)]) == 0
    assert b"caf\\xe9" in out.getvalue()


def test_words_cannot_command_the_terminal(tmp_path, capsys):
    lexicon = write_lines(tmp_path / "lexicon", ["\x1bcat K AE T"])
    main(
        [
            "confusions",
            "--words",
            str(write_lines(tmp_path / "w", ["\x1bcat", "cat"])),
            "--lexicon",
            str(lexicon),
        ]
    )
    assert "\\x1bcat" in capsys.readouterr().out


@needs_shared_data
def test_estimates_match_real_decoding_of_unseen_speakers_in_unseen_noise():
    from benchmarks.tasks import COMMANDS
    from recipes.corpus import Corpus, spread, transcribed

    spoken = [
        one for one in Corpus(SHARED).speech("test", "speech_commands_test") if one.text in COMMANDS
    ]
    options = {"words": COMMANDS, "noise": SHARED / "noise" / "cafe.flac", "snr": [20, 10, 0]}

    real = measure(speech=transcribed(spread(spoken, 150)), **options).conditions

    pairs = list(zip(estimate(**options).conditions, real, strict=True))

    # A known loss, in docs/benchmarks.md. It must not grow past three times the usual error.
    assert pairs[0][1].accuracy > pairs[2][1].accuracy + 60
    assert all(abs(guess.accuracy - truth.accuracy) < 15 for guess, truth in pairs)


def test_rehearsal_foresees_a_search_that_gives_up(sentences):
    """Nothing could be confused here. In noise, pocketsphinx stops short of the phrase."""
    options = {"words": [text for _, text in sentences], "noise": "white", "snr": [None, 0]}

    clean, loud = estimate(**options).conditions
    real = measure(speech=sentences, **options).conditions

    assert clean.in_range and loud.in_range
    assert min(clean.accuracy, real[0].accuracy) > 85 and max(loud.accuracy, real[1].accuracy) < 35
    assert loud.weakest and all(weak.heard not in options["words"] for weak in loud.weakest)


def test_calibrate_chooses_varied_conditions_and_decodes_them(run, refusal, task, tmp_path):
    rows, out = tmp_path / "rows.csv", ("--out", tmp_path / "c.json")
    grid = "--noise", "white", "--snr", ",".join(map(str, range(-6, 40, 2))), "--denoiser", "none"

    result = run("calibrate", rows, *out, "--choose", 5, *task, *grid)

    snrs = [row.condition.snr for row in read_rows(rows)]
    assert result["rows"] == 5 and (snrs[0], snrs[-1]) == (-6, 38) and 4 < snrs[2] < 22
    assert "--choose" in refusal("calibrate", rows, *out, *task)
    assert "also an input" in refusal("calibrate", out[1], *out, "--choose", 5)
