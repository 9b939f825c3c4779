"""Reads a worker's notes, and finds out which libraries it has loaded.

The libraries come from the log of glibc's loader, which is written as they load and so survives a crash.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from opmatrix.base.process.notes import OUR_LOG

# Only a real load logs a link map. Other requests found the library loaded, or only asked about it.
_LOADING = re.compile(
    r"file=(.+) \[\d+\];  (?:needed|dynamically loaded) by (.+) \[\d+\]\n.*generating link map"
)


@dataclass(frozen=True)
class Loaded:
    """A native library that a worker has loaded."""

    path: str
    by: str
    """The library that needs it or opened it, the Python line that opened it, or `LD_PRELOAD`."""

    def origin(self, loaded: Iterable["Loaded"]) -> str:
        """Describe the chain that loaded this library, back to a line of Python or an extension module."""
        askers, chain = {each.path: each.by for each in loaded}, [self.by]
        while (asker := askers.pop(chain[-1], "")) and "python" not in Path(asker).name.removeprefix("lib")[
            :6
        ]:
            chain.append(asker)
        names = [Path(each).name if ".so" in Path(each).name else each for each in chain if each]
        return f"loaded by {' for '.join(names)}" if names else "loaded by Python itself"


@dataclass(frozen=True)
class WorkerRecord:
    loaded: tuple[Loaded, ...] = ()
    stacks: tuple[str, ...] = ()
    instruction: bytes = b""
    """The first bytes of the illegal instruction, if there was one."""
    feature_words: str = ""
    """The feature bits of the CPU that refused the instruction."""


class Recorder:
    def __init__(self) -> None:
        self.notes = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 - closed in close()
        self._folder = tempfile.TemporaryDirectory()
        self._log: IO[bytes] | None = None

    def environment(self) -> dict[str, str]:
        """Return the variables that turn on the loader's log, unless the user has set `LD_DEBUG`."""
        ours = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{self._folder.name}/log", OUR_LOG: "1"}
        return {} if "LD_DEBUG" in os.environ else ours

    def attach(self, pid: int, wrapped: bool) -> None:
        """Open the loader's log, and delete its folder so that nothing is left behind.

        The folder is kept if the worker runs under a wrapper, which still needs it.
        """
        with suppress(FileNotFoundError):
            self._log = Path(self._folder.name, f"log.{pid}").open("rb")  # noqa: SIM115
        if not wrapped:
            self._folder.cleanup()

    def read(self) -> WorkerRecord:
        lines = _text(self.notes).splitlines()
        noted = [line[2:].partition(" ") for line in lines if line.startswith("! ")]
        last = {word: value for word, _, value in noted}
        opened = dict(value.rpartition("\t")[::2] for word, _, value in reversed(noted) if word == "opened")
        return WorkerRecord(
            _loaded(_text(self._log), opened) if self._log else (),
            tuple(line for line in lines if not line.startswith("! ")),
            bytes.fromhex(last.get("instruction", "")),
            last.get("cpu", ""),
        )

    def close(self) -> None:
        self._folder.cleanup()
        for file in filter(None, (self.notes, self._log)):
            file.close()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def _loaded(log: str, opened: dict[str, str]) -> tuple[Loaded, ...]:
    # A wrapper that execs Python logs its own libraries first, so drop that part of the log.
    log = "".join(re.split(r"transferring control: .*", log)[-2:])
    preloaded = re.split(r"[: ]+", os.environ.get("LD_PRELOAD", ""))
    askers: dict[str, str] = {}
    for name, asker in _LOADING.findall(log):
        by_ctypes = opened.get(name, asker) if "/_ctypes." in asker else asker
        askers.setdefault(name, "LD_PRELOAD" if name in preloaded else by_ctypes)
    paths = dict.fromkeys(re.findall(r"calling init: (.+)", log))
    return tuple(Loaded(path, askers.get(path) or askers.get(Path(path).name, "")) for path in paths)
