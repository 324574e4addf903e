"""Does ``wake-words`` rank candidates by their real false alarms in pocketsphinx's keyword search?

    python -m benchmarks.commands.waking [fit | test]

The ranking reads the side's novels. The search hears its LibriSpeech speakers.
"""

import sys
import tempfile
from collections import Counter

import pocketsphinx
import scipy

from benchmarks import recognisers, tasks
from benchmarks.commands.wording import SETS, unit_costs
from benchmarks.language import models
from speechbrain_asrperf import wake_words
from speechbrain_asrperf.audio.io import read_audio, to_pcm
from speechbrain_asrperf.tables import write_table

THRESHOLD = 1e-20


def false_alarms(side: str, entries: list[str]) -> Counter:
    with tempfile.NamedTemporaryFile("w") as keywords:
        print(*(f"{entry} /{THRESHOLD}/" for entry in entries), sep="\n", file=keywords, flush=True)
        decoder, alarms = pocketsphinx.Decoder(kws=keywords.name, loglevel="FATAL"), Counter()
    for recording in models.speech(side):
        decoder.start_utt()
        decoder.process_raw(to_pcm(read_audio(recording.clean)).tobytes(), full_utt=True)
        decoder.end_utt()
        alarms.update(segment.word.strip() for segment in decoder.seg() or ())
    return alarms


def main(side: str = "test") -> None:
    entries = (SETS / "wake-words.txt").read_text().splitlines()
    text = [" ".join(words) for words in models.text(side, "novels")]

    def rates(**how) -> list[float]:
        found = {x.entry: x.rate for x in wake_words(entries, text, **how).candidates}
        return [found[entry] for entry in entries]

    methods = {
        "fewest phones": [-len(tasks.lexicon().pronounce(entry)[0]) for entry in entries],
        "edit distance": rates(edit_costs=unit_costs(), acoustic_scale=1.0),
        "wake-words": rates(),
    }
    alarms = false_alarms(side, entries)
    real = [alarms[entry] for entry in entries]
    rows = [
        {"method": name, "false_alarms": sum(real)}
        | {"rank_correlation": round(scipy.stats.spearmanr(scores, real).statistic, 2)}
        for name, scores in methods.items()
    ]
    write_table(
        recognisers.results(recognisers.DEFAULT) / f"waking-{side}.csv", list(rows[0]), rows
    )
    print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
