"""A small network that says, from two spectra, where three unlike recognisers would lose words.

``benchmarks/garbling`` trains it. Stored calibrations rely on these very weights, so other weights
need measures of other names.
"""

import torch
from torchaudio.functional import create_dct

from speechbrain_asrperf.distortion import network
from speechbrain_asrperf.files import DATA

GARBLED = ("garbled_sphinx", "garbled_wav2vec2", "garbled_whisper")
"""The percentage of the speech in which each teacher would lose a word."""
WEIGHTS = DATA / "garbling.npz"
_BANDS, _COEFFICIENTS = 25, 13
SHAPES = network.shapes(_BANDS, 12, 32, 3, len(GARBLED))
"""The outputs are each teacher's log odds of an error."""


def pictures(clean: torch.Tensor, degraded: torch.Tensor, speech: torch.Tensor) -> torch.Tensor:
    """Turn floored log mel spectra ``(batch, frames, bands)`` into ``(batch, 3, 25, frames)``.

    Those are the clean speech, the change, and the mean change in speech, which tells a filter from
    a noise. All are as smooth as 13 MFCCs make them, since some front ends give no more.
    """
    bands = clean.shape[-1]
    there, back = (create_dct(min(_COEFFICIENTS, bands), n, "ortho") for n in (bands, _BANDS))
    smooth = (back @ there.T * (_BANDS / bands) ** 0.5).to(clean)
    level, change = smooth @ (clean + 2).mT, smooth @ (degraded - clean).mT
    mean = change @ (speech / speech.sum(1, keepdim=True)).to(clean)[..., None]
    return torch.stack(torch.broadcast_tensors(level, change, mean), 1) / 2
