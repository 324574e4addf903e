"""Results that are kept between runs, under a fingerprint of all that they follow from."""

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.files import replacing


def cache_path(name: str) -> Path:
    """Return where to keep a result. `name` must hold a fingerprint of its inputs."""
    return Path(os.environ.get("ASRPERF_CACHE") or platformdirs.user_cache_dir("asrperf")) / name


def cached_arrays(name: str, make: Callable[[], dict[str, Any]]) -> dict[str, np.ndarray]:
    """Return the arrays that `make` gives. A cache that is damaged or read-only costs only time."""
    path = cache_path(f"{name}.npz")
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as archive:
        return dict(archive)
    arrays = make()
    with suppress(InputError), replacing(path) as temporary:
        np.savez(temporary, **arrays)
    return arrays
