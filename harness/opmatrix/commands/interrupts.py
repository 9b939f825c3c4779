"""Lets a command show what it has so far when it is interrupted, and makes sure that it then fails."""

import signal
from typing import Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    """A context manager in which SIGTERM raises `KeyboardInterrupt`, as SIGINT does.

    The signal is remembered, because code may catch the exception, and Python itself drops one that is raised
    in a finalizer. However the block then ends, the process exits with 128 plus the signal's number.
    """

    def __init__(self) -> None:
        self._received = 0

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._receive) for number in _SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._received:
            raise SystemExit(128 + self._received)

    @property
    def received(self) -> bool:
        return bool(self._received)

    def _receive(self, number: int, frame: object) -> None:
        self._received = number
        raise KeyboardInterrupt
