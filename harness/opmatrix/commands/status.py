"""The line on which a long command says what it is doing. Only a terminal gets it."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import Self

_REDRAW_SECONDS = 0.2
_PLAIN_SECONDS = 10.0
_MARGIN = 3
"""Room for the ^C that a terminal echoes. A line that has wrapped can't be erased."""


class StatusLine:
    """A clock keeps it moving through a long step, and it is erased however the block ends.

    A dumb terminal can't erase, so it gets a whole line for each phase, and more during a long one.
    """

    def __init__(self, phase: str) -> None:
        self._stream = sys.stderr
        self._terminal = self._stream is not None and self._stream.isatty()
        self._dumb = os.environ.get("TERM") in {"dumb", "unknown"}
        self._phase, self._detail = phase, ""
        self._start = time.monotonic()
        self._lock, self._ended = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        if self._terminal:
            self._draw()
            threading.Thread(target=self._tick, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._ended.set()
            if self._terminal and not self._dumb:
                self._write("\r\x1b[K")

    def show(self, phase: str, detail: str = "") -> None:
        """A new phase is drawn at once, and a new detail at the next tick."""
        with self._lock:
            fresh = phase != self._phase
            self._phase, self._detail = phase, detail
        if fresh and self._terminal:
            self._draw()

    def count(self, phase: str, template: str, then: str, done: int, total: int) -> None:
        """`template` takes the two numbers. `then` is the phase that follows the last step."""
        if done < total:
            self.show(phase, template.format(f"{done:,}", f"{total:,}"))
        else:
            self.show(then)

    def _tick(self) -> None:
        while not self._ended.wait(_PLAIN_SECONDS if self._dumb else _REDRAW_SECONDS):
            self._draw()

    def _draw(self) -> None:
        with self._lock, suppress(OSError):
            if self._ended.is_set():
                return
            minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
            text = f"{minutes}:{seconds:02} {self._phase} {self._detail}".rstrip()
            room = max(1, (os.get_terminal_size(self._stream.fileno()).columns or 80) - _MARGIN)
            self._write(f"{text[:room]}\n" if self._dumb else f"\r{text[:room]}\x1b[K")

    def _write(self, text: str) -> None:
        with suppress(OSError):  # it isn't our controlling terminal
            if os.tcgetpgrp(self._stream.fileno()) != os.getpgrp():
                return  # a background job would write over the shell's prompt
        with suppress(OSError):  # the terminal has gone, and the work goes on
            self._stream.write(text)
            self._stream.flush()
