"""Time all pairs of 10,000 dictionary words beside RapidFuzz, on the same strings and cores."""

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from benchmarks.speed import inputs, timing
from speechbrain_asrperf import (
    PhoneModel,
    confusions,
    edit_costs_of,
    load_phone_model,
    log_confusability,
)
from speechbrain_asrperf.confusability import kernel, layout
from speechbrain_asrperf.confusability.chains import string_chains
from speechbrain_asrperf.confusability.frames import FrameScorer

WORDS = 10_000
FRAMES_A_PHONE = 8
_MATRIX = 3000


def strings_of(model: PhoneModel, sounds) -> list[str]:
    return ["".join(chr(65 + model.topology.index[phone]) for phone in one) for one in sounds]


def peer(queries: list[str], choices: list[str], **options) -> np.ndarray:
    """It gets a copy: given the same list twice, RapidFuzz solves only half of the pairs."""
    workers = torch.get_num_threads()
    return cdist(queries, list(choices), scorer=Levenshtein.distance, workers=workers, **options)


def operations(model: PhoneModel, sounds) -> int:
    """Count what the kernel really does: three for each cell, and two to join two halves."""
    chains = string_chains(model, sounds)
    heard, lengths = layout.lay_out_heard(model, chains)[1], chains.lengths.numpy()
    rows = kernel.LANES * lengths[layout.lane_groups(lengths)[:, 0]].sum()
    columns = layout.step_of(model) * (len(heard.beginnings) - kernel.IDLE + len(heard.endings))
    return rows * (3 * columns + 2 * len(sounds))


def main() -> None:
    model, path = load_phone_model(), inputs.word_list(WORDS)
    sounds, costs = list(inputs.sounds(WORDS).values()), edit_costs_of(model)
    strings, matrix = strings_of(model, sounds), torch.rand(_MATRIX, _MATRIX, dtype=torch.float64)
    ctc = PhoneModel(model.phones, model.stay[:, 1:2], model.log_kappa[1::3, 1::3], "SIL", 0.5)
    scores = torch.randn(1000, len(model.log_kappa)).log_softmax(1)
    spliced = [np.arange(FRAMES_A_PHONE * len(one)) for one in sounds]
    jobs = {
        "RapidFuzz cdist, unit cost": lambda: peer(strings, strings),
        "RapidFuzz cdist, weights": lambda: peer(
            strings, strings, scorer_kwargs={"weights": (2, 3, 4)}
        ),
        "exact, three states a phone": lambda: log_confusability(model, sounds, sounds),
        "exact, CTC": lambda: log_confusability(ctc, sounds, sounds),
        "weighted edit distance": lambda: log_confusability(costs, sounds, sounds),
        "rehearsal": lambda: FrameScorer(model, sounds, ())(scores, spliced),
        "confusions()": lambda: confusions(words=path),
        "asrperf confusions": lambda: timing.command("confusions", words=path),
    }
    seconds = timing.medians(jobs | {"peak": lambda: matrix @ matrix})
    unit, weighted, exact, *_ = seconds.values()
    peak = 2 * _MATRIX**3 / seconds.pop("peak")
    rows = [
        {
            "job": name,
            "seconds": round(median, 2),
            "ratio_to_unit_cost": round(unit / median, 2),
            "ratio_to_weights": round(weighted / median, 1),
            "share_of_peak": None,
        }
        for name, median in seconds.items()
    ]
    rows[2]["share_of_peak"] = round(operations(model, sounds) / exact / peak, 2)
    timing.save("solver", rows)


if __name__ == "__main__":
    main()
