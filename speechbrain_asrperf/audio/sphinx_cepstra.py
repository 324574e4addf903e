"""Pocketsphinx's own cepstra, taken from its decoder so that they match it exactly."""

import tempfile
from pathlib import Path

import numpy as np
import pocketsphinx
import torch

from speechbrain_asrperf.audio.mfcc import liftering
from speechbrain_asrperf.errors import InputError

_LIFTER = liftering(13, 22)


class SphinxCepstra:
    """Turns 16-bit samples into cepstra ``(frames, 13)``, before mean normalisation.

    Parameters
    ----------
    folder
        The acoustic model whose settings apply. By default, ``en-us``.
    remove_noise
        False turns off pocketsphinx's own noise removal.
    """

    def __init__(self, folder: Path | None = None, remove_noise: bool = True) -> None:
        self._dumps = tempfile.TemporaryDirectory()
        # The decoder has no call for features, but logs them. It is given next to nothing to do.
        options = {"lm": None, "dict": None, "ds": 10_000, "topn": 1, "bestpath": False}
        model = {"hmm": str(folder)} if folder else {}
        try:
            self._decoder = pocketsphinx.Decoder(
                mfclogdir=self._dumps.name, loglevel="FATAL", **options, **model
            )
        except RuntimeError as error:
            raise InputError(
                f"pocketsphinx cannot load its acoustic model {folder or 'en-us'}. If it is "
                "pocketsphinx's own, reinstall that package, and unset POCKETSPHINX_PATH."
            ) from error
        self.feature_type: str = self._decoder.config["feat"]
        if not remove_noise:  # The model's feat.params overrides the constructor's argument.
            self._decoder.config["remove_noise"] = False
        self._decoder.add_fsg("idle", self._decoder.create_fsg("idle", 0, 1, [(0, 1, 1.0)]))
        self._decoder.activate_search("idle")

    def __call__(self, pcm: np.ndarray) -> np.ndarray:
        self._decoder.reinit_feat()
        self._decoder.start_utt()
        # Only the last piece is searched, so a frame of silence after the audio halves the time.
        for piece in (pcm.tobytes(), bytes(2)):
            self._decoder.process_raw(piece, no_search=True, full_utt=True)
        self._decoder.end_utt()
        (dump,) = Path(self._dumps.name).iterdir()
        values = np.fromfile(dump, ">f4", offset=4).astype(np.float32)
        dump.unlink()
        return values.reshape(-1, self._decoder.config["ceplen"])[:-1]


def unlifter(cepstra: torch.Tensor) -> torch.Tensor:
    """Put cepstra of the ``en-us`` model on the scale of `Mfcc`."""
    return cepstra / _LIFTER
