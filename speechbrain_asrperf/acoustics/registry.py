"""Finding the adapter for a recogniser."""

from pathlib import Path

from speechbrain_asrperf.acoustics.neural.adapter import SpeechBrainRecogniser
from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.acoustics.recogniser import Recogniser, SavedRecogniser, is_english
from speechbrain_asrperf.acoustics.sphinx.adapter import DEFAULT_NAME, SphinxRecogniser
from speechbrain_asrperf.acoustics.whisper import WhisperRecogniser, is_whisper
from speechbrain_asrperf.files import PathLike

DEFAULT_NAMES = (None, DEFAULT_NAME, "pocketsphinx", "en-us")


def load_recogniser(
    model: PathLike | PhoneModel | None, language: str | None = None, device: str = "cpu"
) -> Recogniser:
    """Load a SpeechBrain, Sphinx or Whisper model, or a phone model. None is ``en-us``.

    `language` overrides the guess, made from its units, of whether the recogniser is English.
    """
    recogniser: Recogniser
    if isinstance(model, PhoneModel):
        recogniser = SavedRecogniser(model, "phone model")
    elif model is None or (model in DEFAULT_NAMES and not Path(model).exists()):
        recogniser = SphinxRecogniser()
    elif Path(model).is_file():
        recogniser = SavedRecogniser(PhoneModel.load(model), Path(model).name)
    elif (Path(model) / "mdef").is_file():
        recogniser = SphinxRecogniser(Path(model))
    elif is_whisper(model):
        recogniser = WhisperRecogniser(str(model), language, device)
    else:
        recogniser = SpeechBrainRecogniser(str(model), device)
    if language is not None:
        recogniser.english = is_english(language)
    return recogniser
