"""``extract``: a recogniser's phone model."""

from dataclasses import dataclass
from typing import Any, Unpack

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.api.results import Result, with_warnings
from speechbrain_asrperf.errors import listing, note
from speechbrain_asrperf.estimation import setup
from speechbrain_asrperf.estimation.hearing import phone_model_of
from speechbrain_asrperf.files import PathLike, check_output
from speechbrain_asrperf.options import ModelOptions, given


@dataclass(frozen=True)
class Extraction(Result):
    """The result of `extract`.

    Attributes
    ----------
    unseen
        Units that the speech never had. They get average confusions and durations.
    backed_off
        Rare word pieces, which their letters stand in for.
    """

    recogniser: str
    path: str
    units: int
    states: int
    measure: str
    compression: str
    unseen: list[str]
    backed_off: list[str]


def load_phone_model(
    *,
    speech: Any = None,
    measure: str | None = None,
    compression: str = "normalise",
    **options: Unpack[ModelOptions],
) -> PhoneModel:
    """Return a recogniser's phone model, as `log_confusability` takes it.

    Parameters
    ----------
    speech
        Transcribed speech to estimate it from. Without any, a Sphinx model uses its own densities,
        and an English SpeechBrain model the built-in probe.
    measure
        Of κ: ``cross-entropy``, ``dominance``, ``decoder`` or ``empirical``.
    compression
        ``normalise`` or ``rank``.
    """
    chosen = given(options, ModelOptions)
    listener = setup.idle_listener(setup.recogniser_of(chosen), chosen)
    return phone_model_of(listener, speech, chosen, measure, compression)


@with_warnings
def extract(
    out: PathLike,
    *,
    speech: Any = None,
    measure: str | None = None,
    compression: str = "normalise",
    **options: Unpack[ModelOptions],
) -> Extraction:
    """Save a recogniser's phone model in `out`. The other arguments are `load_phone_model`'s."""
    check_output(out, [speech, *options.values()])
    model = load_phone_model(speech=speech, measure=measure, compression=compression, **options)
    model.save(out)
    info: dict[str, Any] = {
        "recogniser": "",
        "measure": "",
        "compression": "",
        "unseen": [],
        "rewrites": {},
    } | model.info
    if info["unseen"]:
        note(
            f"The speech never had {listing(info['unseen'], 20)}, so their confusions are average."
        )
    sizes = len(model.phones), model.topology.states
    method = info["measure"], info["compression"]
    return Extraction(
        info["recogniser"], str(out), *sizes, *method, info["unseen"], list(info["rewrites"])
    )
