"""The ``asrperf`` command."""

import gc
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import speechbrain_asrperf
from speechbrain_asrperf.cli.parser import parse
from speechbrain_asrperf.cli.views import VIEWS, printable
from speechbrain_asrperf.errors import InputError
from speechbrain_asrperf.progress import show_progress


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input."""
    gc.set_threshold(200_000)  # Imports and lexicons make millions of objects, but no garbage.
    showing = show_progress.set(True)
    try:
        options = parse(arguments)
        command, as_json = options.pop("command"), options.pop("json", False)
        with redirect_stdout(sys.stderr):  # Some models print as they load.
            result = getattr(speechbrain_asrperf, command.replace("-", "_"))(**options)
    except InputError as error:
        print(printable(f"asrperf: error: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        show_progress.reset(showing)

    by_model = [f"{m.path}: {text}" for m in getattr(result, "models", []) for text in m.warnings]
    for warning in result.warnings + by_model:
        print(printable(f"asrperf: warning: {warning}"), file=sys.stderr)
    try:
        text = (
            json.dumps(result, default=vars, indent=1)
            if as_json
            else "\n".join(VIEWS[command](result))
        )
        print(printable(text) if not as_json else text, flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
