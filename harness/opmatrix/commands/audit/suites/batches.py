"""Reads a suite's files on all cores."""

import gc
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from opmatrix.commands.audit.suites.events import Reading
from opmatrix.commands.audit.suites.files import UnreadableError
from opmatrix.commands.audit.suites.modules import SuiteReader
from opmatrix.machine.detect import count_cores

BATCH = 100
"""It is fixed, so that the cores don't decide which of two modules that import each other is read first."""
_AUDITED: set[Path] = set()
"""In a worker. Sent with each batch, the paths would cost the square of their number."""


def read_all(paths: Sequence[Path]) -> Iterator[Reading | UnreadableError]:
    """One for each path, in order."""
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    if len(batches) == 1:
        yield from _read(paths, set(paths))
        return
    with ProcessPoolExecutor(min(count_cores(), len(batches)), initializer=_start, initargs=(paths,)) as pool:
        for readings in pool.map(_read, batches):
            yield from readings


def _start(paths: Sequence[Path]) -> None:
    _AUDITED.update(paths)


def _read(batch: Sequence[Path], paths: Container[Path] = _AUDITED) -> list[Reading | UnreadableError]:
    suite = SuiteReader(paths)
    readings: list[Reading | UnreadableError] = []
    with without_collector():
        for path in batch:
            try:
                readings.append(suite.read(path))
            except UnreadableError as error:
                readings.append(error)
            gc.collect(0)
    return readings


@contextmanager
def without_collector() -> Iterator[None]:
    """It would walk a tree, or the findings, again and again while they grow."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
