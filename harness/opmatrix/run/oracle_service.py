"""The oracle's worker: fills the buffers before the launches, and judges what they leave."""

import ctypes
import functools
from pathlib import Path

from opmatrix.api.discovery import load
from opmatrix.checks import Finding
from opmatrix.oracle.evidence import save_launch
from opmatrix.run.examination import Bench, Examination
from opmatrix.run.job import Job, Progress

__all__ = ["abandon", "advance", "begin", "load", "save"]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _reuse_freed_memory() -> None:
    """glibc returns each large array to the system, and the next one then faults on every page."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


_reuse_freed_memory()


_bench = functools.lru_cache(maxsize=1)(Bench)


_current: list[Examination] = []


def begin(job: Job) -> Progress:
    """Fill the buffers for the first launch."""
    if _current:
        _current.pop().steps.close()  # it refers to its owner, so the last trials would await the collector
    _current.append(Examination(job, _bench(job.workload, job.seed, job.memory)))
    return advance()


def advance() -> Progress:
    """Judge the launches that have ended, and fill the buffers for the next."""
    return next(_current[0].steps)


def abandon() -> Progress:
    """The kernel has failed in a launch: judge those that ended before it."""
    _current[0].abandoned = True
    return advance()


def save(finding: Finding, path: Path) -> str:
    """Write the launch behind one of the last case's findings, and say where. A crash's never ended."""
    examination = _current[0]
    try:
        save_launch(path, *examination.evidence.get(finding, examination.latest))
    except OSError as error:
        return f"can't write {path}: {error.strerror}"
    return str(path)
