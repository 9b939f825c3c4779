"""Shows on a terminal what a long command is doing. A pipe or a log file gets nothing."""

import io
import os
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.live import Live


class StatusLine(ExitStack):
    """A context manager that keeps the elapsed time and the phase on one line of stderr, then erases it."""

    def __init__(self, phase: str) -> None:
        super().__init__()
        self._phase, self._detail, self._start = phase, "", time.monotonic()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if sys.stderr is not None and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.text import Text

            def line() -> Text:
                minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
                text = Text(f"{minutes}:{seconds:02} {self._phase} {self._detail}")
                text.truncate(console.width - 3, overflow="crop")  # an echoed ^C must not wrap the line
                return text

            console = Console(file=_ForegroundStderr(), force_terminal=True)
            self._live = self.enter_context(
                Live(
                    console=console,
                    get_renderable=line,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
            )
            console.show_cursor()  # rich hides it, and it would stay hidden after Ctrl-Z or a kill
            self._live.refresh()
        return self

    def show(self, phase: str, detail: str = "") -> None:
        """Change the text. A new phase is drawn at once, and a new detail at the next refresh."""
        previous, self._phase, self._detail = self._phase, phase, detail
        if self._live and phase != previous:
            self._live.refresh()

    def count(self, phase: str, template: str, then: str, done: int, total: int) -> None:
        """Show `done` and `total` in the `template`, or the phase `then` once the two are equal."""
        if done < total:
            self.show(phase, template.format(f"{done:,}", f"{total:,}"))
        else:
            self.show(then)


class _ForegroundStderr(io.StringIO):
    """Passes text to stderr, unless the terminal has gone or a shell has put this job in the background."""

    def write(self, text: str) -> int:
        with suppress(OSError):  # only the controlling terminal has a foreground job
            if os.tcgetpgrp(2) != os.getpgrp():
                return len(text)
        with suppress(OSError):
            os.write(2, text.encode(errors="replace"))
        return len(text)
