"""The distances of a whole condition, pooled over its utterances."""

from collections.abc import Container, Iterable, Iterator

import torch
from torch.nn.utils.rnn import pad_sequence

from speechbrain_asrperf.audio.io import SAMPLE_RATE, minutes_in
from speechbrain_asrperf.audio.sphinx_cepstra import unlifter
from speechbrain_asrperf.distortion.cepstral import (
    COSTLY,
    DISTANCES,
    CepstralDistance,
    mean_distances,
)
from speechbrain_asrperf.estimation.conditions import Pair
from speechbrain_asrperf.estimation.interval import SPEECH_SECONDS

_SAMPLES_AT_ONCE = 20 * SAMPLE_RATE


@torch.no_grad()
def pooled_distances(
    pairs: Iterable[Pair], distance: CepstralDistance, wanted: Container[str] = COSTLY
) -> dict[str, float]:
    """Return `DISTANCES` over all frames of pairs, and their `SPEECH_SECONDS`.

    The `COSTLY` ones are left out unless one is `wanted`.
    """
    costly = any(name in wanted for name in COSTLY)
    device, total = distance.mfcc.dct.device, torch.zeros((), dtype=torch.float64)
    for batch in _batches(pairs):
        heard, clean = (
            pad_sequence(list(side), batch_first=True) for side in zip(*batch, strict=True)
        )
        lengths = torch.tensor([len(piece) for piece, _ in batch]) / clean.shape[1]
        sums = distance.sums(heard.to(device), clean.to(device), lengths, costly)
        total = total + sums.sum(0).cpu().double()
    return pooled(total, distance)


def pooled(total: torch.Tensor, distance: CepstralDistance) -> dict[str, float]:
    """Return the `DISTANCES` and the `SPEECH_SECONDS` in the total of some utterances' `sums`."""
    means = dict(zip(DISTANCES, mean_distances(total).tolist(), strict=False))
    return means | {SPEECH_SECONDS: float(total[0, 0]) * distance.settings["hop_s"]}


def _batches(pairs: Iterable[Pair]) -> Iterator[list[tuple[torch.Tensor, torch.Tensor]]]:
    """Cut long recordings, to bound the memory, and gather short ones."""
    batch: list[tuple[torch.Tensor, torch.Tensor]] = []
    longest = 0
    for pair in pairs:
        signals = pair.in_step()
        if pair.front_end:
            signals = unlifter(signals[0]), unlifter(signals[1])
        count = minutes_in(pair.clean)
        for heard, clean in zip(*(x.tensor_split(count) for x in signals), strict=True):
            if count > 1 and not clean.any():
                continue
            longest = max(longest, samples := len(pair.clean) // count)
            if batch and longest * (len(batch) + 1) > _SAMPLES_AT_ONCE:
                yield batch
                batch, longest = [], samples
            batch.append((heard, clean))
    yield batch
