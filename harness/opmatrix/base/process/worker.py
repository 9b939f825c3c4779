"""Starts a worker process, calls its functions under a time limit, and reports how it ended."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Self

from opmatrix.base.errors import refuse_other_systems
from opmatrix.base.process import clock
from opmatrix.base.process.endings import ask_for_stacks, ending
from opmatrix.base.process.recorder import Recorder, WorkerRecord

START_SECONDS = 60.0
"""The least time that a worker gets to start and to import a file."""
_POLL_SECONDS = 0.1
_MOST_OUTPUT_BYTES = 100_000
# The guard joins the worker's process group and waits on a pipe that only the owner holds. However
# the owner ends, the pipe closes and the group dies, even if a kernel is spinning in native code.
# Intel's and LLVM's OpenMP runtimes keep a file for each process, and remove it only on a clean exit.
_OPENMP_FILES = "/dev/shm/__KMP_REGISTERED_LIB_$0_* /tmp/__KMP_REGISTERED_LIB_$0_*"
_GUARD = ("/bin/sh", "-c", f"read _; kill -KILL $0; command -p rm -f {_OPENMP_FILES}; kill -KILL 0")


class WorkerError(Exception):
    """A call that gave no result. The message says why."""


class CallRaised(WorkerError):
    """The function raised an exception. The worker lives on."""

    def __init__(self, message: str, traceback: str) -> None:
        super().__init__(message)
        self.traceback = traceback
        self.add_note(traceback)


class Crashed(WorkerError):
    """The worker died."""


class TimedOut(WorkerError):
    """The worker was killed for taking too long."""


class Worker:
    """A Python process that runs the functions of `module`, which the owner need not import.

    Under a `wrapper`, the worker shares the owner's terminal. Otherwise `take_output` returns what it
    printed. If it is `recorded`, `record` returns its stack traces and the libraries that it loaded.
    """

    def __init__(
        self,
        module: str,
        *,
        python_path: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
        wrapper: Sequence[str] = (),
        recorded: bool = False,
    ) -> None:
        refuse_other_systems()
        self._recorder = recorder = Recorder() if recorded else None
        self._wrapper = wrapper
        self.untimed = 0.0
        """The total seconds that the worker has spent in `clock.untimed` blocks."""
        self._guard: subprocess.Popen[bytes] | None = None
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 - closed in close()
        self._channel, theirs = Pipe()
        own = [theirs.fileno(), *([recorder.notes.fileno()] if recorder else [])]
        with theirs:
            self._process = subprocess.Popen(
                [*wrapper, sys.executable, "-P", "-u", "-m", "opmatrix.base.process.child", *map(str, own)],
                env={**os.environ, **(environment or {}), **(recorder.environment() if recorder else {})},
                pass_fds=(*own, *descriptors),
                stdin=None if wrapper else subprocess.DEVNULL,
                stdout=None if wrapper else self._output,
                stderr=None if wrapper else self._output,
            )
        self._pid = self._process.pid
        with suppress(ConnectionError):  # the first call will say how it died
            self._channel.send((module, list(python_path)))  # it imports the module while the owner goes on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: str, *arguments: object, timeout: float | None) -> Any:
        """Call a function in the worker. Raises `WorkerError`, or the function's own `InputError`."""
        if self._channel.closed:
            raise WorkerError("the worker has ended")
        try:
            if self._guard is None:
                self._greet()
            self._channel.send((function, arguments))
            status, value = self._receive(timeout)
        except (EOFError, ConnectionError):
            raise Crashed(self._cause_of_death()) from None
        except BaseException:  # after an interruption, a late reply would be taken for the next call's
            self.kill()
            raise
        if status == "refused":
            raise value
        if status == "raised":
            raise CallRaised(*value)
        return value

    def unnoticed_death(self) -> str:
        """Say how the worker died, if it did so between two calls and that hasn't been reported yet."""
        return "" if self.alive or self._channel.closed else self._cause_of_death()

    def take_output(self) -> str:
        """Return what the worker has printed since this was last called, or the end of it if it is long."""
        if not (size := self._output.seek(0, os.SEEK_END)):
            return ""
        self._output.seek(max(0, size - _MOST_OUTPUT_BYTES))
        text = self._output.read().decode(errors="replace")
        self._output.truncate(0)
        self._output.seek(0)  # the worker shares this offset, and would write after a hole of NULs
        return text

    def record(self) -> WorkerRecord:
        return self._recorder.read() if self._recorder else WorkerRecord()

    def kill(self) -> None:
        self._channel.close()
        if self._guard is not None and self._guard.returncode is None:
            self._guard.communicate()
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """End an idle worker. A wrapper such as valgrind first gets time to write its report."""
        self._channel.close()
        try:
            if self._wrapper:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(START_SECONDS)
        finally:
            self.kill()
            self._output.close()
            if self._recorder:
                self._recorder.close()

    def _greet(self) -> None:
        # Under a debugger, a person decides when the worker starts.
        _, self._pid = self._receive(None if self._wrapper else START_SECONDS)
        if self._recorder:
            self._recorder.attach(self._pid, wrapped=bool(self._wrapper))
        try:
            self._guard = subprocess.Popen(
                (*_GUARD, str(self._pid)),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=self._pid,
            )
        except PermissionError:  # there is no such group: the worker has died already
            raise EOFError from None

    def _receive(self, timeout: float | None) -> Any:
        start = time.monotonic()
        while (message := self._next(start, timeout))[0] == clock.STOPPED:
            stopped = time.monotonic()
            self._next(stopped, timeout and max(timeout, START_SECONDS))
            self.untimed += (pause := time.monotonic() - stopped)
            start += pause
        return message

    def _next(self, start: float, timeout: float | None) -> Any:
        # A process forked by a kernel can hold the channel open, so silence isn't proof of life.
        while not self._channel.poll(_POLL_SECONDS):
            if not self.alive and not self._channel.poll():
                raise EOFError
            if timeout is not None and time.monotonic() - start > timeout:
                ask_for_stacks(self._pid)
                self.kill()
                raise TimedOut(f"the worker gave no answer in {timeout:g} s")
        return self._channel.recv()

    def _cause_of_death(self) -> str:
        try:
            status = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "the worker closed its channel"
        finally:
            self.kill()
        if self._wrapper and status >= 0:
            return f"the worker ended under {self._wrapper[0]}, which exited with status {status}"
        return f"the worker {ending(status)}"


def exit_with_parent(parent: int) -> None:
    """Exit as soon as the process `parent` has gone, which also ends the workers.

    This does nothing if `parent` isn't this process's parent.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(2 * _POLL_SECONDS)
        os._exit(1)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()
