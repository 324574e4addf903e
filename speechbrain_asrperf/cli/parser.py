"""The command's options. Each has the name of the keyword argument that it is passed as."""

import argparse
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from speechbrain_asrperf.errors import InputError

_SAMPLE = {
    "required": True,
    "metavar": "FILE",
    "help": "a sample of what is said, a sentence a line",
}


class _Parser(argparse.ArgumentParser):
    """Leaves out options that were not given, so that the functions' own defaults apply."""

    def __init__(self, **options: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"^-\.?\d")  # So that `--snr -5,0` parses.

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


class _Named(argparse.Action):
    """Gathers repeated NAME=PATH values in a dictionary. If `const`, a lone PATH stays as it is."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        earlier, match = getattr(namespace, self.dest, {}), re.fullmatch(r"([^=/\\]+)=(.+)", value)
        if not match and self.const and not earlier:
            setattr(namespace, self.dest, value)
        elif match and isinstance(earlier, dict) and match[1] not in earlier:
            setattr(namespace, self.dest, earlier | {match[1]: match[2]})
        else:
            parser.error(f"{option} takes NAME=PATH, with a new name each time, not {value!r}")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _add_task(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("task (default: general English)").add_argument
    add("--words", metavar="FILE", help="entries, one a line, with an optional weight after a tab")
    add("--lm", metavar="FILE", help="an ARPA, KenLM binary or Sphinx binary language model")
    add("--text", metavar="FILE", help="a sample of what is said, one sentence or entry a line")


def _numbers(text: str) -> list[float]:
    try:
        return [float(item) for item in _items(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, like 5,6.5") from None


def _add_model(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("recogniser (default: pocketsphinx's en-us)").add_argument
    add(
        "--model",
        metavar="NAME",
        help="a SpeechBrain folder or hub name, a Sphinx folder, Whisper, or a phone model",
    )
    add("--lexicon", metavar="FILE", help="pronunciations that add to, or replace, the model's")
    add("--language", metavar="CODE", help="the model's language, if its units mislead")
    if command.prog.endswith("rank-lms"):
        add("--lm-weight", action="extend", type=_numbers, metavar="5,8", help="one or several")
    else:
        add("--lm-weight", type=float, metavar="X", help="default: the recogniser's own")
    add("--word-bonus", type=float, metavar="NATS", help="default: the recogniser's own")
    add("--data-root", metavar="DIR", help="what $data_root stands for in manifests")
    add("--device", help="where to compute (default: cpu)")


def _add_sweep(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("conditions to simulate: every combination").add_argument
    add(
        "--noise",
        action="append",
        metavar="FILE",
        help="or white, pink, brown, hum, babble; repeats",
    )
    add("--snr", action="extend", type=_items, metavar="20,10,0", help="in dB, or 'clean'")
    add("--snr-from", metavar="FILE", help="measure the SNR of speech recorded on site")
    add(
        "--room",
        action="append",
        metavar="FILE",
        help="an impulse response, 'telephone' or 'none'; repeats",
    )
    add(
        "--denoiser",
        action="extend",
        type=_items,
        metavar="none,wiener",
        help="none, subtraction, wiener, mmse, afe, splice, or a SpeechBrain enhancement model",
    )
    add("--speech", metavar="PATH", help="clean speech: a folder or manifest (default: built-in)")


def _add_audio(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--choose", type=int, metavar="N", help="keep the N most varied conditions"
    )
    add = command.add_argument_group("or audio that exists").add_argument
    add("--clean", metavar="DIR")
    add("--noisy", metavar="DIR", help="matched with --clean by name; alone, field recordings")
    add("--manifest", metavar="FILE", help="CSV or JSON with clean_wav and noisy_wav")
    add(
        "--processed",
        action=_Named,
        metavar="NAME=DIR",
        help="an outside denoiser's output; repeats",
    )


def _add_confusability(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("confusability").add_argument
    add("--acoustic-scale", type=float, metavar="X", help="default: the recogniser's own")
    add("--smoothing", type=float, metavar="X", help="the floor in the sum over competitors")
    add("--edit-costs", metavar="FILE", help="compare by edit distance: a table, or 'model'")


def _add_report(command: argparse.ArgumentParser) -> None:
    command.add_argument("--report", metavar="FILE.html", help="write a page with a plot")


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """Return the options that were given, with the subcommand under ``command``."""
    parser = _Parser(prog="asrperf", description="How well will speech recognition work?")
    parser.add_argument("--version", action="version", version=version("speechbrain_asrperf"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *groups: Any) -> Any:
        new = commands.add_parser(name, help=summary, description=summary)
        new.add_argument("--json", action="store_true", help="print one JSON document")
        new.add_argument("--seed", type=int, help="for noise and sampling (default: 0)")
        if groups:
            new.add_argument("--keep-case", action="store_true", help="do not lower-case words")
        for add_group in groups:
            add_group(new)
        return new.add_argument

    everything = _add_task, _add_sweep, _add_audio, _add_model
    sounds = _add_model, _add_sweep, _add_confusability
    add = command(
        "estimate", "How accurate will it be? With no option, an example.", *everything, _add_report
    )
    methods = "rehearsal", "cepstral", "joint", "posterior", "apparent"
    add("--method", choices=methods, help="default: the better that inputs allow")
    add("--calibration", metavar="FILE", help="default: the built-in one for the recogniser")
    add("--target", type=float, metavar="PERCENT", help="find the lowest SNR that holds this")

    add = command(
        "simulate", "Write clean/, noisy/ and manifest.csv for outside tools.", *everything
    )
    add("--out", required=True, metavar="DIR")

    add = command("measure", "How accurate is it really? Decode, or score hypotheses.", *everything)
    add(
        "--hypotheses",
        action=_Named,
        const=True,
        metavar="[NAME=]FILE",
        help="ID and text; NAME is from --processed",
    )
    add("--recogniser", metavar="NAME", help="what made the hypotheses")
    add("--out", metavar="ROWS.csv", help="add rows for `calibrate` here, and resume from them")

    add = command(
        "calibrate", "Fit estimators to the rows that `measure` saved.", *everything, _add_report
    )
    add("rows", nargs="+", metavar="ROWS", help="with --choose, new rows go into the first")
    add("--out", required=True, metavar="FILE")
    add("--form", help="such as 'article' (default: the best by cross-validation)")

    command("perplexity", "Lexical measures of a task.", _add_task)

    add = command(
        "confusions",
        "Which entries will be mistaken for which?",
        _add_task,
        *sounds,
        _add_report,
    )
    add("--top", type=int, metavar="K", help="confusions for each entry (default: 3)")
    add("--against", metavar="FILE", help="outside words or sentences, for false accepts")
    add("--fail-above", type=float, metavar="P", help="exit with 1 if a probability exceeds this")

    add = command("choose-wording", "Which wording of each command is confused least?", *sounds)
    add("--words", required=True, metavar="FILE", help="a command a line: lights on | illuminate")
    add("--out", metavar="FILE", help="write the chosen list")

    add = command("wake-words", "Which wake word will everyday speech set off least?", *sounds)
    add("--words", required=True, metavar="FILE", help="the candidates, one a line")
    add("--text", **_SAMPLE)
    add("--top", type=int, metavar="K", help="triggers for each candidate (default: 5)")

    add = command("rank-lms", "Which language model will decode best?", *sounds, _add_report)
    add("lms", nargs="+", metavar="LM")
    add("--text", **_SAMPLE)
    add("--base", metavar="LM", help="add gain and improvement over this model")
    add("--calibration", metavar="FILE", help="for the predicted word error rate")

    add = command("tune-lm", "Mix and train language models to be heard right.", *sounds)
    add("lms", nargs="+", metavar="LM")
    add("--text", **_SAMPLE)
    add("--out", required=True, metavar="ARPA")
    add("--objective", choices=("acoustic-perplexity", "sawer"), help="default: the first")
    add("--penalty", type=float, metavar="X", help="on the divergence from the starting model")

    add = command("grow-vocab", "Which words are worth adding, in order?", *sounds)
    add("--lm", required=True, metavar="ARPA")
    add("--text", **_SAMPLE)
    add("--candidates", metavar="FILE", help="default: the text's unknown words")
    add("--add", type=int, metavar="N", help="the most words to add (default: all that help)")
    add("--objective", choices=("sawer", "errors"), help="errors: unknown words cost more")
    add("--out", metavar="ARPA", help="write the new model")

    add = command("extract", "Save a recogniser's phone model.", _add_model)
    add("--out", required=True, metavar="FILE")
    add("--speech", metavar="PATH", help="transcribed speech (default for English: built-in)")
    add("--measure", choices=("cross-entropy", "dominance", "decoder", "empirical"))
    add("--compression", choices=("normalise", "rank"))

    options = vars(parser.parse_args(arguments))
    if options["command"] == "perplexity":  # Nothing in it is random.
        options.pop("seed", None)
    return options
