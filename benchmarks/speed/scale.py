"""Time and peak memory of whole commands, at the usual size and at ten times that."""

from benchmarks.speed import inputs, timing

SIZES = ((20_000, 2_000_000), (200_000, 20_000_000))


def main() -> None:
    rows = []
    for words, grams in SIZES:
        lexicon, (lm, text) = inputs.lexicon(words), inputs.five_gram(words, grams)
        jobs = {
            "confusions": {"words": inputs.word_list(words), "lexicon": lexicon},
            "perplexity": {"lm": lm, "text": text},
            "rank_lms": {"lms": [lm], "text": text, "lexicon": lexicon},
        }
        for name, options in jobs.items():
            seconds, gigabytes = timing.command(name, **options)
            row = {"job": name, "words": words, "n_grams": None if "words" in options else grams}
            rows.append(row | {"seconds": seconds, "gigabytes": gigabytes})
    timing.save("scale", rows)


if __name__ == "__main__":
    main()
