"""How far is a KenLM binary's shortlisted sum from the exact one, and what does a large one cost?

It needs KenLM's ``build_binary`` on the path.
"""

import subprocess
from pathlib import Path

from benchmarks import corpus
from benchmarks.language import models
from benchmarks.speed import inputs, timing
from speechbrain_asrperf import rank_lms
from speechbrain_asrperf.tables import write_table


def binary(arpa: Path, *options: str) -> Path:
    if not (path := arpa.with_suffix(".bin")).exists():
        subprocess.run(["build_binary", "-s", "-i", *options, arpa, path], check=True)
    return path


def main() -> None:
    rows = []
    for name, design in models.DESIGNS["test"].items():
        if design.order == 1 or name.startswith(models.DRAWN):
            continue
        lms = [arpa := models.model("test", name), binary(arpa)]
        ranked = rank_lms(lms, models.transcripts("test")).models
        exact, listed = sorted(ranked, key=lambda model: model.approximate)
        rows.append(
            {"model": name, "sawer": round(exact.sawer, 2)}
            | {"sawer_error": round(listed.sawer - exact.sawer, 2)}
        )
    write_table(corpus.RESULTS / "shortlist.csv", list(rows[0]), rows)
    print(*rows, sep="\n")

    arpa, text = inputs.five_gram(200_000, 20_000_000)
    large = binary(arpa, "-p", "10")  # Sparse hash tables make it as large as a web-scale model.
    seconds, peak = timing.command(
        "rank_lms", lms=[large], text=text, lexicon=inputs.lexicon(200_000)
    )
    size = round(large.stat().st_size / 1e9, 1)
    timing.save("binary", [{"file_gigabytes": size, "seconds": seconds, "gigabytes": peak}])


if __name__ == "__main__":
    main()
