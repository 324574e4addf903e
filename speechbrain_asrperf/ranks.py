"""Sharing a long job among the processes that ``torchrun`` started."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

lazy from torch import distributed

from speechbrain_asrperf.errors import InputError, collecting_notes, note
from speechbrain_asrperf.progress import progress

_group: ContextVar[Any] = ContextVar("group", default=None)
_PATIENCE = timedelta(days=7)  # One rank may decode for hours longer than another.


def _launched() -> bool:
    named = os.environ.keys() >= {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}
    return named and os.environ["WORLD_SIZE"] != "1"


def is_first_rank() -> bool:
    """Whether this is the first of the processes that ``torchrun`` started, or runs alone."""
    return not _launched() or os.environ.get("RANK") == "0"


@contextmanager
def sharding() -> Iterator[None]:
    """Under ``torchrun``, let `estimate`, `measure` and `confusions` share their work.

    Every process must make the same calls in the block, and each gets the whole result. A process
    that runs alone is not affected. Outside the block nothing is shared, so a call that only one
    rank of a training run makes does not wait for the others.
    """
    if not _launched() or is_sharding():
        yield
        return
    joined = distributed.is_initialized()
    try:
        if not joined:
            distributed.init_process_group("gloo")
        group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"the processes of this run cannot meet: {error}") from error
    token = _group.set(group)
    try:
        yield
    finally:
        _group.reset(token)
        distributed.destroy_process_group(group if joined else None)


def is_sharding() -> bool:
    """Whether other processes share this one's job."""
    return _group.get() is not None


def writes_files() -> bool:
    """Whether this is the process that saves a job's output."""
    return not is_sharding() or is_first_rank()


def shared_out[T, R](work: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    """Return the result of `work` for each item. If any process fails, all raise an error."""
    if not is_sharding():
        return [work(item) for item in progress(items, label)]
    group = _group.get()
    rank, size = group.rank(), group.size()
    mine: list | InputError = []
    token = _group.set(None)  # An item is one process's alone.
    try:
        mine = [_with_notes(work, item) for item in progress(items[rank::size], label)]
    except InputError as error:
        mine = error
    except Exception as error:  # The others must hear of it, whatever it is.
        mine = InputError(f"rank {rank} failed: {type(error).__name__}: {error}")
    finally:
        _group.reset(token)
    shares: list[Any] = [None] * size
    try:
        distributed.all_gather_object(shares, mine, group)
    except RuntimeError as error:
        raise InputError("another process of this run has stopped. See its output.") from error
    for share in shares:
        if isinstance(share, InputError):
            raise share
    done = [shares[at % size][at // size] for at in range(len(items))]
    for text in (text for _, notes in done for text in notes):
        note(text)
    return [result for result, _ in done]


def _with_notes[T, R](work: Callable[[T], R], item: T) -> tuple[R, list[str]]:
    with collecting_notes() as notes:
        return work(item), notes
