"""Does ``choose-wording`` pick commands that are really recognised better?

    python -m benchmarks.commands.wording [pocketsphinx | wav2vec2] [fit | test | fresh]

The command sets are model-written, and the speech is synthetic: four voices of Flite.
"""

import random
import subprocess
import sys

import numpy as np

from benchmarks import corpus, grid, recognisers, tasks
from speechbrain_asrperf import EditCosts, choose_wording, load_phone_model
from speechbrain_asrperf.audio.io import read_audio
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.estimation.conditions import Condition
from speechbrain_asrperf.language.task import read_task
from speechbrain_asrperf.tables import write_table

SETS = corpus.HERE / "commands" / "sets"
VOICES = ("kal16", "awb", "rms", "slt")
NOISES = {
    "fit": ("restaurant", "rain", "airplane"),
    "test": ("cafe", "running_tap", "street"),
    "fresh": ("waves", "construction", "fireplace"),
}
SNR = 10
DRAWS, MIXES, COMMANDS = 5, 12, 16


def unit_costs() -> EditCosts:
    phones = load_phone_model().phones
    return EditCosts(phones, 1 - np.eye(len(phones)), *np.ones((2, len(phones))))


def spoken(entry: str, voice: str):
    if not (path := corpus.WORK / "flite" / f"{voice} {entry}.wav").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["flite", "-voice", voice, "-t", entry, "-o", path], check=True)
    return read_audio(path)


def error_rates(model: str, side: str, entries: list[str]) -> np.ndarray:
    """Return the percentages of all errors, and of those in which another command is heard."""
    recogniser = recognisers.recogniser(model)
    said = [
        Recording(f"{voice} {entry}", spoken(entry, voice), entry)
        for entry in entries
        for voice in VOICES
    ]
    points = (grid.Point(side, "", Condition(noise, SNR)) for noise in NOISES[side])
    pairs = [pair for point in points for pair in point.trial(said).pairs()]
    task = read_task(entries, None, None)
    with recogniser.decoder(task, recogniser.lexicon(), recogniser.weights) as decode:
        heard = np.array([text.lower() for text in decode([pair.heard for pair in pairs])])
    wrong = heard != [pair.text for pair in pairs]
    return 100 * np.mean([wrong, wrong & np.isin(heard, entries)], 1)


def choices(model: str, side: str, lines: list[str]) -> dict[str, list[list[str]]]:
    """Return the sets that each method picks. Edit distance gets the same search as ours."""
    options, draw = [line.split(" | ") for line in lines], random.Random(0)
    loaded = recognisers.recogniser(model)

    def chosen(**how) -> list[list[str]]:
        return [[command.wording for command in choose_wording(lines, **how).commands]]

    def phones(entry: str) -> int:
        return len(tasks.lexicon().pronounce(entry)[0])

    return {
        "random": [[draw.choice(wordings) for wordings in options] for _ in range(DRAWS)],
        "longest": [[max(wordings, key=phones) for wordings in options]],
        "edit distance": chosen(edit_costs=unit_costs(), acoustic_scale=1.0),
        "choose-wording": chosen(model=loaded.phone_model),
        "choose-wording, in the noise": chosen(
            model=recognisers.in_noise(loaded, NOISES[side], SNR)
        ),
    }


def command_sets(side: str) -> dict[str, list[str]]:
    """Return the sets as they are written, and random mixes of their commands."""
    sets = {path.stem: path.read_text().splitlines() for path in sorted(SETS.glob(f"{side}-*"))}
    pool, draw = [line for lines in sets.values() for line in lines], random.Random(0)
    return sets | {f"mix-{n}": draw.sample(pool, COMMANDS) for n in range(MIXES)}


def main(model: str = recognisers.DEFAULT, side: str = "test") -> None:
    rows = []
    for name, lines in command_sets(side).items():
        for method, sets in choices(model, side, lines).items():
            errors, wrong = np.mean([error_rates(model, side, one) for one in sets], 0).round(1)
            rows.append({"set": name, "method": method, "errors": errors, "wrong_command": wrong})
            print(*rows[-1].values(), flush=True)
    write_table(recognisers.results(model) / f"wording-{side}.csv", list(rows[0]), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
