"""The cepstral distances of speech frames and of non-speech frames."""

from typing import Any, NamedTuple

import torch

from speechbrain_asrperf.audio.alignment import MAX_DELAY_S, find_delay, remove_delay
from speechbrain_asrperf.audio.detection import detect_speech
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.audio.mfcc import Mfcc
from speechbrain_asrperf.distortion import network
from speechbrain_asrperf.distortion.garbling import GARBLED, WEIGHTS, pictures
from speechbrain_asrperf.errors import InputError

COSTLY = ("modulation", *GARBLED)
DISTANCES = ("cd_speech", "cd_nonspeech", "delta_speech", "delta_nonspeech", "envelope", *COSTLY)
"""The two distances; the same two between the changes of the cepstra over 40 ms; 100 times one less
the correlation, in speech, of the two loudness contours; the log of the factor by which the
information in the cepstra's movements has fallen; and the learnt measures."""
_DELTA_SPAN = 2
_MOVEMENT_FRAMES = (3, 31)  # The difference of two such means keeps the pace of speech.
_WORD_FRAMES = 29  # The network learnt its log odds as means over words.
_BEST_CORRELATION = 0.95  # Keeps the information of undistorted speech finite.
_QUIET_DB = 3.0
_TINY = 1e-10


class Spectra(NamedTuple):
    """Log mel spectra at one level and above one floor, and which frames are of which kind."""

    clean: torch.Tensor
    degraded: torch.Tensor
    valid: torch.Tensor
    speech: torch.Tensor
    pause: torch.Tensor


class CepstralDistance(torch.nn.Module):
    """CD_s and CD_n: the mean squared difference of MFCCs, in speech and in pauses.

    Speech is detected on the clean signal. An utterance without any pause lends its quietest frames
    to CD_n. The delay and the gain of the degraded signal are removed first. A floor is added to
    both mel spectra, so that CD_n does not measure the reference's own background.

    An utterance's result does not depend on the rest of its batch, or on autocast.

    Parameters
    ----------
    sample_rate
        Of both signals. Calibrations hold for any rate from 16 kHz up.
    floor_db
        The floor, relative to the mel power of the clean speech frames.
    max_delay_s
        The largest delay, either way, that is looked for. 0 takes the signals to be in step.
    mfcc
        Settings of `Mfcc`.

    Examples
    --------
    >>> clean = torch.randn(2, 8000) * (torch.arange(8000) > 3000)
    >>> CepstralDistance()(0.1 * clean, clean).round(decimals=4)
    tensor([[0., 0.],
            [0., 0.]])
    """

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        floor_db: float = -25.0,
        max_delay_s: float = MAX_DELAY_S,
        **mfcc: Any,
    ) -> None:
        super().__init__()
        self.mfcc = Mfcc(sample_rate, **mfcc)
        self.floor = 10 ** (floor_db / 10)
        self.max_delay = round(max_delay_s * sample_rate)
        self.settings = self.mfcc.settings | {"floor_db": floor_db}

    def forward(
        self, degraded: torch.Tensor, clean: torch.Tensor, lengths: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return CD_s and CD_n, ``(batch, 2)``. Differentiable.

        Parameters
        ----------
        degraded, clean
            Waveforms ``(batch, time)``, or MFCCs ``(batch, frames, coefficients)`` on the scale of
            `Mfcc`. If one is a little longer, its end is dropped. One `clean` row may serve a whole
            batch, as in a sweep of conditions.
        lengths
            Relative lengths ``(batch,)``, as in SpeechBrain.
        """
        return mean_distances(self.sums(degraded, clean, lengths, costly=False))[:, :2]

    def sums(
        self,
        degraded: torch.Tensor,
        clean: torch.Tensor,
        lengths: torch.Tensor | None = None,
        costly: bool = True,
    ) -> torch.Tensor:
        """Return what adds up over utterances, for `mean_distances`. The arguments are `forward`'s.

        The result is ``(batch, sums, 2)``. For speech and for pauses, it has the number of frames
        and the sums of distances, of delta distances, and of three products of the loudness
        contours. If `costly`, the same products of each coefficient's movements follow, and then
        the chances of `GARBLED`.
        """
        if clean.ndim == 3 and clean.shape[-1] == 1:  # SpeechBrain's (batch, time, channel).
            degraded, clean = degraded.squeeze(-1), clean.squeeze(-1)
        _check_shapes(degraded, clean)
        dtype = torch.promote_types(torch.result_type(degraded, clean), torch.float32)
        width = min(degraded.shape[1], clean.shape[1])
        sizes = torch.full((len(degraded),), clean.shape[1], device=clean.device)
        if lengths is not None:
            sizes = (lengths.to(clean.device).float() * sizes).round().long()
        sizes = sizes.clamp(max=width)
        if not clean.stride(0) and not clean.requires_grad:
            clean = clean[:1]
        degraded, clean = (x[:, :width].to(dtype) for x in (degraded, clean))
        if (sizes < width).any():
            inside = torch.arange(width, device=clean.device) < sizes[:, None]
            inside = inside if clean.ndim == 2 else inside[..., None]
            degraded, clean = degraded.where(inside, 0), clean.where(inside, 0)
        with torch.autocast(clean.device.type, enabled=False):
            if clean.ndim == 3:
                spectra = self.mfcc.mel_of(degraded, sizes), self.mfcc.mel_of(clean, sizes)
                return self._compare(*spectra, sizes, costly)
            if (sizes < self.mfcc.frame).any():
                raise InputError(f"an utterance is shorter than a frame, {self.mfcc.frame} samples")
            if self.max_delay:
                most = ((sizes - self.mfcc.frame) // 2).clamp(max=self.max_delay)
                delay, _ = find_delay(degraded, clean, most)
                degraded, clean, sizes = remove_delay(degraded, clean, sizes, delay)
            spectra = self.mfcc.mel_power(degraded), self.mfcc.mel_power(clean)
            return self._compare(*spectra, self.mfcc.frames(sizes), costly)

    def floored(self, degraded: torch.Tensor, clean: torch.Tensor, frames: torch.Tensor) -> Spectra:
        """Detect the speech and remove the gain, in mel spectra with so many `frames` each."""
        valid = torch.arange(clean.shape[1], device=clean.device) < frames[:, None]
        power, degraded_power = self.mfcc.power_of(clean), self.mfcc.power_of(degraded)
        speech = detect_speech(power.detach(), valid)
        quietest = power.where(valid, torch.inf).amin(1, keepdim=True)
        pause = valid & (~speech | (power <= quietest * 10 ** (_QUIET_DB / 10)))

        def levelled(mel: torch.Tensor, frame_power: torch.Tensor) -> torch.Tensor:
            level = (frame_power * speech).sum(1) / speech.sum(1)
            return mel / (level[:, None, None] + _TINY**1.5) + _TINY

        clean, degraded = levelled(clean, power), levelled(degraded, degraded_power)
        # Least squares on magnitudes is led by the peaks of speech, which noise changes least.
        peaks = clean.sqrt() * speech[..., None]
        gain = (degraded.sqrt() * peaks).sum((1, 2)) / peaks.square().sum((1, 2))
        degraded = degraded / (gain[:, None, None].square() + 1e-6)
        clean, degraded = (clean + self.floor).log(), (degraded + self.floor).log()
        return Spectra(clean, degraded, valid, speech, pause)

    def _compare(
        self, degraded: torch.Tensor, clean: torch.Tensor, frames: torch.Tensor, costly: bool
    ) -> torch.Tensor:
        clean, degraded, valid, speech, pause = spectra = self.floored(degraded, clean, frames)
        position = torch.arange(clean.shape[1], device=clean.device)
        difference = (degraded - clean) @ self.mfcc.dct.to(clean)

        later = (position + _DELTA_SPAN).minimum(frames[:, None] - 1)
        later_difference = difference.gather(1, later[..., None].expand_as(difference))
        change = later_difference - difference[:, (position - _DELTA_SPAN).clamp(min=0)]
        by_frame = [
            torch.ones_like(difference[..., 0]),
            difference.square().mean(-1),
            change.square().mean(-1),
        ]
        contours = torch.stack([clean, degraded]).mean(-1) * valid
        x, y = contours - contours.sum(-1, keepdim=True) / frames[:, None]
        by_frame += [x * y, x * x, y * y]
        terms = torch.stack(by_frame, 1)
        if costly:
            x = _movements(clean @ self.mfcc.dct.to(clean), valid)
            y = x + _movements(difference, valid)
            terms = torch.cat([terms, x * y, x * x, y * y, chances_lost(spectra)], 1)
        return terms @ torch.stack([speech, pause], -1).to(clean)


def chances_lost(spectra: Spectra) -> torch.Tensor:
    """Return each teacher's chance of losing a word, ``(batch, teachers, frames)``."""
    seen = pictures(spectra.clean, spectra.degraded, spectra.speech)
    odds = network.run(seen, spectra.valid, WEIGHTS)
    return _running_mean(odds, spectra.valid, _WORD_FRAMES).sigmoid()


def _movements(cepstra: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
    """Band-pass each coefficient over time. Return ``(batch, coefficients, frames)``."""
    short, long = (_running_mean(cepstra.mT, valid, size) for size in _MOVEMENT_FRAMES)
    return short - long


def _running_mean(rows: torch.Tensor, valid: torch.Tensor, size: int) -> torch.Tensor:
    """Average ``(batch, rows, frames)`` over the `valid` frames in a window of odd `size`."""
    inside = valid[:, None].to(rows)
    sums = torch.nn.functional.avg_pool1d(torch.cat([rows * inside, inside], 1), size, 1, size // 2)
    return sums[:, :-1] / sums[:, -1:].clamp(min=1e-3)


def mean_distances(sums: torch.Tensor) -> torch.Tensor:
    """Turn `CepstralDistance.sums`, pooled or not, into those of the `DISTANCES` that they hold."""
    means = sums[..., 1:, :] / sums[..., :1, :]
    xy, xx, yy = (means[..., 2:5, 0] + 1e-4).unbind(-1)  # Two flat contours agree.
    envelope = (100 * (1 - xy / (xx * yy).sqrt())).clamp(min=0)
    distances = [means[..., :2, :].flatten(-2), envelope[..., None]]
    if sums.shape[-2] > 6:
        products = sums[..., 6 : -len(GARBLED), :].sum(-1) / sums[..., :1, :].sum(-1) + 1e-6
        xy, xx, yy = products.chunk(3, -1)
        kept = _information((xy / (xx * yy).sqrt()).clamp(0, 1)).mean(-1, keepdim=True)
        distances.append((_information(xy.new_ones(())) / kept).log().clamp(min=0))
        distances.append(100 * means[..., -len(GARBLED) :, 0])
    return torch.cat(distances, -1)


def _information(correlation: torch.Tensor) -> torch.Tensor:
    """Return twice the mutual information of two Gaussians, and a little, to stay above zero."""
    return 1e-3 - (-((_BEST_CORRELATION * correlation) ** 2)).log1p()


def _check_shapes(degraded: torch.Tensor, clean: torch.Tensor) -> None:
    shapes = f"degraded is {tuple(degraded.shape)} and clean is {tuple(clean.shape)}"
    if (
        clean.ndim not in (2, 3)
        or degraded.ndim != clean.ndim
        or degraded.shape[2:] != clean.shape[2:]
        or len(clean) not in (1, len(degraded))
    ):
        raise InputError(f"expected (batch, time) or (batch, frames, coefficients), but {shapes}")
    if not 0 < clean.shape[1] / 2 <= degraded.shape[1] <= 2 * clean.shape[1]:
        raise InputError(f"the lengths are too far apart for a pair: {shapes}")
