"""Lets a worker stop its owner's clock for what it does only once, such as importing a compiler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
