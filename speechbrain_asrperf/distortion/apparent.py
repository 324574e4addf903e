"""How garbled speech seems to be, judged without the clean speech.

A network has learnt to tell, from the degraded spectrum alone, what `garbling` would find beside
the clean one. ``benchmarks/garbling`` trains it. Stored calibrations rely on these very weights, so
other weights need measures of other names.
"""

from functools import cache

import torch
from torch.nn.functional import max_pool1d

from speechbrain_asrperf.audio.mfcc import Mfcc
from speechbrain_asrperf.distortion import network
from speechbrain_asrperf.files import DATA

SPEECH = "apparent_speech"
APPARENT = (SPEECH, "apparent_sphinx", "apparent_wav2vec2", "apparent_whisper", "apparent_unrest")
"""How sure it is, in percent, of what it takes for speech; guesses at the three of `GARBLED`; and
one at the root of ``delta_nonspeech``."""
LEAST_SPEECH = 50.0
WEIGHTS = DATA / "apparent.npz"
_BANDS, _WIDTH = 64, 64  # So many bands show the lower harmonics, which denoisers smear.
SHAPES = network.shapes(_BANDS, 16, _WIDTH, 4, len(APPARENT)) | {"whole": (_WIDTH, _WIDTH, 1)}
_FLOOR = 1e-5
_SILENT, _KEPT = 3e-3, 30  # A share of the mean power, and the frames that stay beside a sound.


@cache
def _filters() -> Mfcc:
    return Mfcc(n_mels=_BANDS, low_hz=60, high_hz=7600)


def mel_power(wave: torch.Tensor) -> torch.Tensor:
    return _filters().mel_power((wave / (wave.abs().max() + 1e-30))[None])[0]


def levels(mel: torch.Tensor) -> torch.Tensor:
    """Turn `mel_power` into a log spectrum ``(frames, bands)`` that does not depend on the gain."""
    return (mel / (mel.mean() + 1e-30) + _FLOOR).log() / 4 + 0.75


def _kept(mel: torch.Tensor) -> torch.Tensor:
    """Mark all but long stretches far quieter than the rest, which pass for a denoiser's work."""
    power = mel.mean(1)
    sounding = power * power.count_nonzero() >= _SILENT * power.sum()
    return max_pool1d(sounding[None].float(), 2 * _KEPT + 1, 1, _KEPT)[0] > 0


def pictures(spectra: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Put each band's mean and spread beside a batch of `levels`: ``(batch, 3, bands, frames)``."""
    share = (valid / valid.sum(1, keepdim=True))[:, None]
    mean = share @ spectra
    spread = 2 * (share @ (spectra - mean).square()).sqrt()
    return torch.stack(torch.broadcast_tensors(spectra, mean, spread), 3).permute(0, 3, 2, 1)


def apparent_sums(wave: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Judge one utterance.

    Return each measure's weighted sum and weight ``(5, 2)``, and each frame's chance of speech.
    """
    kept = _kept(mel := mel_power(wave))
    spectra = levels(mel[kept])[None]
    valid = torch.ones(spectra.shape[:2])
    outputs = network.run(pictures(spectra, valid), valid, WEIGHTS)[0]
    values, speech = torch.cat([100 * outputs[:-1].sigmoid(), outputs[-1:]]), outputs[0].sigmoid()
    weights = torch.cat([speech.expand(len(APPARENT) - 1, -1), valid])
    sums = torch.stack([(values * weights).sum(1), weights.sum(1)], 1)
    return sums, torch.zeros(len(mel)).masked_scatter(kept, speech)
