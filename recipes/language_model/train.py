"""Choose a language model by acoustic perplexity, and confirm the choice by decoding.

python train.py ../../hparams/language_model.yaml --data_folder DATA
"""

import time
from pathlib import Path

from corpus import Corpus, build_trigram, spread, transcribed
from experiment import report, start

import speechbrain_asrperf as asrperf
from speechbrain_asrperf.acoustics.registry import load_recogniser


def main():
    hparams, _ = start()
    corpus, out, model = (
        Corpus(hparams["data_folder"]),
        Path(hparams["output_folder"]),
        hparams["model"],
    )
    dictionary, size = load_recogniser(None).lexicon(), hparams["vocabulary_size"]
    lms = [
        build_trigram(
            out / f"{text.partition(':')[0]}-{size}.arpa", corpus.sentences(text), size, dictionary
        )
        for text in hparams["texts"]
    ]
    recordings = corpus.speech("test", hparams["speech_set"])
    decoded = spread(recordings, hparams["utterances"])
    text = [one.text for one in recordings if one not in decoded]

    began = time.perf_counter()
    ranking = asrperf.rank_lms([*lms, *hparams["more_models"]], text, model=model)
    ranked = time.perf_counter()
    rows = []
    for lm in ranking.models:
        (real,) = asrperf.measure(model=model, lm=lm.path, speech=transcribed(decoded)).conditions
        figures = ("perplexity", "oov_rate", "acoustic_perplexity", "sawer")
        rows.append(
            {"model": Path(lm.path).name}
            | {name: getattr(lm, name) for name in figures}
            | {"predicted_WER": lm.word_error_rate, "WER": 100 - real.accuracy}
            | {"standard_error": real.standard_error, "words": real.words}
        )
    report(hparams, "models", rows)
    # Acoustic perplexity leaves unknown words out, so it compares models of one vocabulary. SAWER
    # is its twin that counts them.
    picks = {
        name: min(rows, key=lambda row, name=name: row[name])["model"]
        for name in ("perplexity", "acoustic_perplexity", "sawer", "WER")
    }
    report(hparams, "choice", [{"by": name, "model": pick} for name, pick in picks.items()])
    print(
        f"\nRanking took {ranked - began:.0f} s, and decoding {time.perf_counter() - ranked:.0f} s."
    )


if __name__ == "__main__":
    main()
