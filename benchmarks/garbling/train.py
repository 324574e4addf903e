"""Train the network on all the lessons, and write its weights into the package.

    python -m benchmarks.garbling.train

A word is lost with the probability of the mean log odds over its frames. Each teacher finds some
words hard in any condition, so each word has an offset and a ceiling, which are thrown away.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence

from benchmarks.garbling import descent
from benchmarks.garbling.lessons import SEEDS, lessons, utterances
from speechbrain_asrperf.distortion import garbling, network
from speechbrain_asrperf.distortion.cepstral import CepstralDistance

EPOCHS = 10
HELD_OUT = 0.05
_HOPELESS = 30  # One utterance in so many is also paired with silence, or with other speech.


class Example(NamedTuple):
    """An utterance's pictures, frames first, and its words: a row for each."""

    pictures: torch.Tensor
    teacher: torch.Tensor
    spans: torch.Tensor
    word: torch.Tensor
    lost: torch.Tensor


def examples(teacher: int, parts: list[dict]) -> list[Example]:
    distance, made = CepstralDistance(), []
    firsts = np.cumsum([0, *(len(spans) for _, spans in utterances())])
    for at, part in enumerate(parts):
        clean, heard = part["log_mel"].float().exp()
        pairs = [(heard, 1 - part["chances"])]
        if at % _HOPELESS == 1:
            other = parts[at - 1]["log_mel"][1].float().exp() * (at // _HOPELESS % 4 > 0)
            pairs.append((other[torch.arange(len(clean)) % len(other)], 1 + 0 * part["chances"]))
        for degraded, lost in pairs:
            spectra = distance.floored(degraded[None], clean[None], torch.tensor([len(clean)]))
            x = garbling.pictures(spectra.clean, spectra.degraded, spectra.speech)[0]
            word = firsts[part["utterance"]] + torch.arange(len(lost))
            spans = part["frames"].clamp(max=len(clean))
            made.append(Example(x.movedim(2, 0).half(), teacher + 0 * word, spans, word, lost))
    return made


def losses(batch: list[Example], weights: dict, words: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy of the words, and a penalty on their own constants."""
    x, teacher, spans, word, lost = zip(*batch, strict=True)
    valid = pad_sequence([torch.ones(len(one), dtype=torch.bool) for one in x], True)
    odds = network.run(pad_sequence(x, True).movedim(1, 3).float(), valid, weights)
    row = torch.repeat_interleave(torch.tensor([*map(len, word)]))
    teacher, spans, word, lost = map(torch.cat, (teacher, spans, word, lost))
    before, after = pad(odds.cumsum(2), (1, 0))[row, teacher, spans.T]
    mean, own = (after - before) / spans.diff()[:, 0].clamp(min=1), words[teacher, word]
    kept = (own[:, 1] + 3).sigmoid() * (-mean - own[:, 0]).sigmoid()
    error = binary_cross_entropy((1 - kept).clamp(1e-5, 1 - 1e-5), lost)
    return torch.stack([error, 0.01 * own.square().mean()])


def main() -> None:
    torch.manual_seed(0)
    taught = [examples(number, lessons(name)) for number, name in enumerate(SEEDS)]
    held = [[some.pop() for _ in range(int(HELD_OUT * len(some)))] for some in taught]
    training = [x for some in taught for x in some]
    count = sum(len(spans) for _, spans in utterances())
    words = torch.zeros(len(taught), count, 2, requires_grad=True)
    loss = partial(losses, words=words)
    descent.train(garbling.SHAPES, loss, training, held, EPOCHS, garbling.WEIGHTS, [words])


if __name__ == "__main__":
    main()
