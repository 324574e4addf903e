"""Loading SpeechBrain models from a folder or the hub."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
lazy from speechbrain.inference.interfaces import pretrained_from_hparams

from speechbrain_asrperf.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_pretrained(
    source: str, interface_for: Callable[[dict[str, Any]], type], device: str
) -> Any:
    """Return the model in the inference interface that `interface_for` picks from its hparams.

    The model's YAML runs code, as it does everywhere in SpeechBrain.
    """
    path = Path(source)
    if path.is_dir() and not (path / "hyperparams.yaml").is_file():
        raise InputError(f"{source} is not a SpeechBrain model: it has no hyperparams.yaml")
    # SpeechBrain takes any missing folder for a hub name, and would run a stranger's YAML.
    if not path.is_dir() and (not _HUB_NAME.fullmatch(source) or path.parent.is_dir()):
        raise InputError(f"no such model folder: {source}")

    def build(modules: Any, hparams: dict[str, Any]) -> Any:
        return interface_for(hparams)(modules, hparams, run_opts={"device": device})

    try:
        with torch.random.fork_rng(devices=[]):  # Weights that no checkpoint sets must not vary.
            torch.default_generator.manual_seed(0)
            return pretrained_from_hparams(build, source)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except Exception as error:  # The YAML can raise anything.
        where = "folder" if path.is_dir() else "hub (there is no such folder)"
        cause = " ".join(str(error).split())[:400]
        raise InputError(
            f"SpeechBrain cannot load {source} from the {where}: {type(error).__name__}: {cause}"
        ) from error


@contextmanager
def any_length() -> Iterator[None]:
    """Run networks without oneDNN, unless autocast needs it.

    It compiles and keeps a plan for each length of input. With utterances that is slower, and
    takes gigabytes.
    """
    backend: Any = torch.backends.mkldnn
    before = backend.enabled
    backend.enabled = before and torch.is_autocast_enabled("cpu")
    try:
        yield
    finally:
        backend.enabled = before


def sample_rate_of(model: Any) -> int:
    """Return the sample rate that a loaded model works at."""
    hparams = model.hparams
    holders = (hparams, getattr(hparams, "compute_stft", None), model.audio_normalizer)
    return next(int(x.sample_rate) for x in holders if x is not None and hasattr(x, "sample_rate"))
