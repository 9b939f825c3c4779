"""Lets a worker pause its call's time limit for work that it does only once, such as importing a compiler."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WORKER_STARTED = time.time()
"""The `time.time()` at which this worker started, before it imported any kernel or library."""

STOPPED, RESTARTED = "stopped", "restarted"

_owners: list[Callable[[tuple[str, None]], None]] = []


def report_to(send: Callable[[tuple[str, None]], None]) -> None:
    _owners.append(send)


@contextmanager
def untimed() -> Iterator[None]:
    """Exclude a block from the call's time limit. Don't nest these.

    The block has a time limit of its own, which is at least that of a worker's start.
    """
    for send in _owners:
        send((STOPPED, None))
    try:
        yield
    finally:
        for send in _owners:
            send((RESTARTED, None))
