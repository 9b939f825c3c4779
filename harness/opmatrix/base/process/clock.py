"""Lets a worker stop its owner's clock for what it does only once, such as importing a compiler."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

WORKER_STARTED = time.time()
"""A worker imports this file before any kernel or library, so this is when its own work began."""

STOPPED, RESTARTED = "stopped", "restarted"

_owners: list[Callable[[tuple[str, None]], None]] = []


def report_to(send: Callable[[tuple[str, None]], None]) -> None:
    _owners.append(send)


@contextmanager
def untimed() -> Iterator[None]:
    """The block has the time that a worker's start has, and uses none of the call's. They don't nest."""
    for send in _owners:
        send((STOPPED, None))
    try:
        yield
    finally:
        for send in _owners:
            send((RESTARTED, None))
