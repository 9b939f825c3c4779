"""Reads a suite's files on all cores."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from opmatrix.commands.audit.suites.files import UnreadableError
from opmatrix.commands.audit.suites.modules import Reading, SuiteReader
from opmatrix.machine.detect import count_cores

BATCH = 100
"""The size of a batch is fixed, so that the cores don't decide which module of an import cycle is first."""
_AUDITED: set[Path] = set()
"""All audited paths, set once in each worker. Sending them with each batch would take quadratic time."""


def read_all(paths: Sequence[Path]) -> Iterator[Reading | UnreadableError]:
    """Yield the reading or the error for each path, in order."""
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    with ProcessPoolExecutor(min(count_cores(), len(batches)), initializer=_start, initargs=(paths,)) as pool:
        for readings in pool.map(_read, batches):
            yield from readings


def _start(paths: Sequence[Path]) -> None:
    _AUDITED.update(paths)
    gc.disable()  # the collector would walk each syntax tree again and again, which doubles the time


def _read(batch: Sequence[Path]) -> list[Reading | UnreadableError]:
    suite, readings = SuiteReader(_AUDITED), list[Reading | UnreadableError]()
    for path in batch:
        try:
            readings.append(suite.read(path))
        except UnreadableError as error:
            readings.append(error)
        gc.collect(0)
    return readings
