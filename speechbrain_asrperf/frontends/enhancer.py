"""SpeechBrain enhancement models as denoisers."""

import inspect
from typing import Any

import torch
lazy from speechbrain.inference import enhancement, separation

from speechbrain_asrperf.audio.io import SAMPLE_RATE, minutes_in, resample
from speechbrain_asrperf.errors import InputError, note
from speechbrain_asrperf.pretrained import any_length, load_pretrained, sample_rate_of


class SpeechBrainEnhancer:
    """A ``SpectralMaskEnhancement``, ``WaveformEnhancement`` or one-source ``SepformerSeparation``.

    Audio is resampled to the model's own rate, and back.
    """

    def __init__(self, source: str, device: str = "cpu") -> None:
        self._model = load_pretrained(source, _interface_for, device)
        self._rate = sample_rate_of(self._model)
        if self._rate < SAMPLE_RATE:
            note(f"{source} works at {self._rate} Hz: the band above {self._rate // 2} Hz is lost.")

    def __call__(self, wave: torch.Tensor) -> torch.Tensor:
        # Attention needs memory that grows with the square of the length.
        return torch.cat([self._enhance(part) for part in wave.tensor_split(minutes_in(wave))])

    @any_length()
    def _enhance(self, wave: torch.Tensor) -> torch.Tensor:
        model, batch = self._model, resample(wave, SAMPLE_RATE, self._rate)[None]
        if hasattr(model, "separate_batch"):
            enhanced = model.separate_batch(batch)
        else:
            takes = inspect.signature(model.mods.enhance_model.forward).parameters
            enhanced = model.enhance_batch(batch, torch.ones(1) if "lengths" in takes else None)
        enhanced = resample(enhanced.flatten().float().cpu(), self._rate, SAMPLE_RATE)
        return torch.nn.functional.pad(enhanced, (0, len(wave) - len(enhanced)))


def _interface_for(hparams: dict[str, Any]) -> type:
    modules = hparams["modules"]
    if "masknet" in modules:
        if hparams.get("num_spks") != 1:
            raise InputError(
                f"it separates {hparams.get('num_spks')} sources; a denoiser gives one"
            )
        return separation.SepformerSeparation
    if "enhance_model" not in modules:
        raise InputError("it is no enhancement model: its modules lack enhance_model and masknet")
    masking = all(key in hparams for key in enhancement.SpectralMaskEnhancement.HPARAMS_NEEDED)
    return enhancement.SpectralMaskEnhancement if masking else enhancement.WaveformEnhancement
