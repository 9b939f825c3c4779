"""Hashes files by content, because a copy keeps a file's date and a fresh checkout changes it."""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from opmatrix.base.cache.store import Store, key_of
from opmatrix.base.process.clock import WORKER_STARTED

_LARGE_BYTES = 2**20
_COARSEST_CLOCK_SECONDS = 2
_STARTED = WORKER_STARTED - 0.05  # the clock that dates files lags by a tick


def code_under(*folders: str) -> list[str]:
    """Return the Python sources and native libraries under these folders."""
    found = []
    for root in folders:
        for folder, subfolders, names in os.walk(root, followlinks=True):
            subfolders[:] = [
                each for each in subfolders if each not in {"__pycache__", "include", "3rdparty"}
            ]
            found += [f"{folder}/{each}" for each in names if each.endswith((".py", ".so", ".dylib"))]
    return sorted(found)


def first_changed(paths: Iterable[str]) -> str | None:
    """Return a file that has changed since this process started, and so may not hold what it has read."""
    for path in paths:
        try:
            if Path(path).stat().st_ctime > _STARTED:
                return path
        except OSError:
            return path
    return None


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Return numbers that change whenever the file is written, since no program can set its ctime."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: str, store: Store) -> str:
    """Return a file's SHA-256, or "" if it can't be read. The hash of a large file is cached."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if status.st_size < _LARGE_BYTES:
                return hashlib.sha256(file.read()).hexdigest()
            key = key_of("digest", path, stamp(status))
            if known := store.get(key):
                return known.decode()
            # A file that is written again within one tick of its file system's clock keeps its stamp.
            settled = time.time() - status.st_ctime > _COARSEST_CLOCK_SECONDS
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
    if settled:
        store.put(key, found.encode())
    return found
