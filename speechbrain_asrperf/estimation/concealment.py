"""How much damage a denoiser hides, and does not mend.

A neural denoiser makes up a likely spectrum where noise covered the real one. The distances then
fall, though a recogniser that copes with noise gains nothing. Only the denoiser's input shows that.
"""

from collections.abc import Iterable, Iterator

import torch
from torch.nn.functional import pad

from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.distortion.cepstral import CepstralDistance
from speechbrain_asrperf.estimation.conditions import Pair, Trial
from speechbrain_asrperf.estimation.pooling import pooled_distances

CONCEALMENT = "concealment"
"""The share of the garbling that a denoiser takes away, times the percentage of its output that is
artefact. It is 0 for a fixed filter, for a perfect denoiser, and where the input is not known."""
_MOST_SAMPLES = 90 * SAMPLE_RATE
_FRAME = 512
_BAND_STARTS = (9, 17, 25, 33, 49, 65, 97, 129, 193)  # In bins: about even on the mel scale.


class Concealment:
    """Compares the beginning of a denoiser's output, as that goes by, with its `source`."""

    def __init__(self, source: Trial | None) -> None:
        self._source = source
        self._outputs: list[Pair] = []

    def watch(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        room = _MOST_SAMPLES if self._source else 0
        for pair in pairs:
            if room >= SAMPLE_RATE and not pair.front_end:
                self._outputs.append(_beginning(pair, room))
                room -= len(pair.clean)
            yield pair

    def measure(self, distance: CepstralDistance) -> float:
        if not (self._source and self._outputs):
            return 0.0
        both = zip(self._outputs, self._source.pairs(), strict=False)
        inputs = [_beginning(pair, len(output.clean)) for output, pair in both]
        before, after = (
            pooled_distances(pairs, distance)["garbled_whisper"]
            for pairs in (inputs, self._outputs)
        )
        energies = torch.stack([*map(_energies, inputs, self._outputs, strict=True)]).sum(0)
        artefact, whole = torch.stack([x.sum(0) for x in energies.tensor_split(_BAND_STARTS)]).T
        return max(1 - after / before, 0) * 100 * float((artefact / (whole + 1e-20)).mean())


def _beginning(pair: Pair, samples: int) -> Pair:
    """Return so many samples at most, from the first that sounds, with both signals in step."""
    start = int((pair.clean != 0).byte().argmax()) if len(pair.clean) > samples else 0
    stop = start + samples
    clean = pair.clean[start:stop].clone()
    heard = pad(pair.without_lag[:stop], (max(-pair.delay, 0), 0))[start:stop]
    return Pair(pair.id, None, clean, pad(heard, (0, len(clean) - len(heard))))


def _energies(given: Pair, output: Pair) -> torch.Tensor:
    """Return for each bin the output's artefact, and all its energy.

    The artefact is what no fixed filters make of the clean speech and the denoiser's input.
    """
    clean, noisy, denoised = map(_spectra, (given.clean, given.heard, output.heard))
    artefact = _without(_without(denoised, clean), _without(noisy, clean))
    return torch.stack([artefact, denoised], 1).abs().square().sum(2)


def _spectra(wave: torch.Tensor) -> torch.Tensor:
    window, level = torch.hann_window(_FRAME), wave.std() + 1e-12
    return torch.stft(wave / level, _FRAME, _FRAME // 2, window=window, return_complex=True)


def _without(spectra: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """Take away, in each bin, the best multiple of `other`."""
    gain = torch.linalg.vecdot(other, spectra) / (torch.linalg.vecdot(other, other) + 1e-9)
    return spectra - gain[:, None] * other
