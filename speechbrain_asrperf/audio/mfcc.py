"""The MFCC pipeline."""

import torch
import torchaudio

from speechbrain_asrperf.audio import mel_kernel
from speechbrain_asrperf.audio.io import SAMPLE_RATE
from speechbrain_asrperf.errors import InputError


def liftering(coefficients: int, lifter: float) -> torch.Tensor:
    """Return the usual sine weights, which even out the coefficients' variances. 0 gives ones."""
    return 1 + lifter / 2 * (torch.pi * torch.arange(coefficients) / (lifter or 1)).sin()


class Mfcc(torch.nn.Module):
    """Natural-log MFCCs on the scale of Sphinx's, but by default without liftering.

    Frames are not centred, so padding never reaches a frame that lies inside the signal.

    Examples
    --------
    >>> Mfcc()(torch.randn(2, 16000)).shape
    torch.Size([2, 98, 13])
    """

    window: torch.Tensor
    filters: torch.Tensor
    dct: torch.Tensor
    band_weights: torch.Tensor

    def __init__(
        self,
        sample_rate: int = SAMPLE_RATE,
        n_mfcc: int = 13,
        n_mels: int = 25,
        low_hz: float = 130.0,
        high_hz: float = 6800.0,
        frame_s: float = 0.025,
        hop_s: float = 0.01,
        preemphasis: float = 0.97,
        lifter: float = 0.0,
    ) -> None:
        super().__init__()
        high_hz = min(high_hz, sample_rate / 2)
        self.settings = {
            "n_mfcc": n_mfcc,
            "n_mels": n_mels,
            "low_hz": low_hz,
            "high_hz": high_hz,
            "frame_s": frame_s,
            "hop_s": hop_s,
            "preemphasis": preemphasis,
            "lifter": lifter,
        }
        self.frame, self.hop = round(frame_s * sample_rate), round(hop_s * sample_rate)
        self.preemphasis = preemphasis ** (SAMPLE_RATE / sample_rate)
        hertz = torch.fft.rfftfreq(self.frame, 1 / sample_rate)

        def boost(coefficient: float, rate: int) -> torch.Tensor:
            return (
                1 + coefficient**2 - 2 * coefficient * (2 * torch.pi * hertz / rate).cos()[:, None]
            )

        filters = torchaudio.functional.melscale_fbanks(
            len(hertz), low_hz, high_hz, n_mels, sample_rate, norm="slaney"
        )
        weights = (filters > 0).sum(0) / (boost(preemphasis, SAMPLE_RATE) * filters).sum(0)
        # At any rate, the net pre-emphasis is the one at 16 kHz.
        filters *= boost(preemphasis, SAMPLE_RATE) / boost(self.preemphasis, sample_rate)
        buffers = {
            "window": torch.hamming_window(self.frame),
            "filters": filters,
            "dct": torchaudio.functional.create_dct(n_mfcc, n_mels, "ortho")
            * liftering(n_mfcc, lifter),
            "band_weights": weights / weights.sum(),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)
        self._plan = mel_kernel.plan(self.window, self.filters)

    def mel_power(self, waves: torch.Tensor) -> torch.Tensor:
        """Return the mel spectra ``(batch, frames, n_mels)`` of waveforms ``(batch, time)``."""
        learning = waves.requires_grad and torch.is_grad_enabled()
        plain = waves.is_cpu and waves.dtype == torch.float32 and waves.ndim == 2 and not learning
        if plain and self._plan and waves.shape[1] >= self.frame and not torch.jit.is_tracing():
            return mel_kernel.mel_power(waves, self._plan, self.hop, self.preemphasis)
        emphasised = torchaudio.functional.preemphasis(waves, self.preemphasis)
        frames = emphasised.unfold(-1, self.frame, self.hop) * self.window.to(waves)
        parts = torch.view_as_real(torch.fft.rfft(frames)).flatten(-2)
        return parts.square() @ self.filters.to(waves).repeat_interleave(2, 0)

    def mel_of(self, mfccs: torch.Tensor, frames: torch.Tensor) -> torch.Tensor:
        """Return the smooth mel spectra, at some level, of MFCCs with so many `frames` each."""
        if mfccs.shape[-1] != self.dct.shape[1]:
            raise InputError(f"expected {self.dct.shape[1]} MFCCs a frame, not {mfccs.shape[-1]}")
        log_mel = mfccs @ (self.dct / self.dct.square().sum(0)).to(mfccs).T
        padding = torch.arange(mfccs.shape[1], device=mfccs.device) >= frames[:, None]
        log_mel = log_mel.masked_fill(padding[..., None], -torch.inf)
        return (log_mel - log_mel.detach().amax((1, 2), keepdim=True)).exp()

    def power_of(self, mel: torch.Tensor) -> torch.Tensor:
        """Return a mean over the bands that follows each frame's power before pre-emphasis."""
        return mel @ self.band_weights.to(mel)

    def frames(self, samples: torch.Tensor) -> torch.Tensor:
        """Return how many whole frames lie in so many samples."""
        return ((samples - self.frame) // self.hop + 1).clamp(min=0)

    def forward(self, waves: torch.Tensor) -> torch.Tensor:
        """Return the MFCCs ``(batch, frames, n_mfcc)`` of waveforms ``(batch, time)``."""
        return (self.mel_power(waves) + 1e-14).log() @ self.dct.to(waves)
