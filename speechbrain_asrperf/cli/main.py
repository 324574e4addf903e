"""The ``asrperf`` command."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout

import speechbrain_asrperf
from speechbrain_asrperf.cli.parser import parse
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.progress import show_progress
from speechbrain_asrperf.ranks import is_first_rank, sharding
from speechbrain_asrperf.report.text import as_text, printable
from speechbrain_asrperf.report.views import view, warnings_of

SHARDED = ("estimate", "measure", "confusions")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 1 if it fails its check, and 2 for bad input."""
    gc.set_threshold(200_000)  # Imports and lexicons make millions of objects, but no garbage.
    # Torch's idle threads spin, which slows a busy machine.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    atexit.register(_skip_last_collection)
    speaks = is_first_rank()
    showing = show_progress.set(speaks)
    try:
        options = parse(arguments)
        command, as_json = options.pop("command"), options.pop("json", False)
        if not (speaks or command in SHARDED):
            return 0
        # Some models print as they load.
        with redirect_stdout(sys.stderr), sharding() if command in SHARDED else nullcontext():
            result = getattr(speechbrain_asrperf, command.replace("-", "_"))(**options)
    except InputError as error:
        print(printable(f"asrperf: error: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        show_progress.reset(showing)
    if not speaks:
        return 0

    for warning in warnings_of(result):
        print(printable(f"asrperf: warning: {warning}"), file=sys.stderr)
    try:
        text = json.dumps(result, default=vars, indent=1) if as_json else as_text(view(result))
        print(text if as_json else printable(text), flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(getattr(result, "passed", None) is False)


def _skip_last_collection() -> None:
    """Exit sooner, unless Triton is loaded: it would report its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()
