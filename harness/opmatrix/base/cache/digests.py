"""Hashes files by content, because a copy keeps a file's date and a fresh checkout changes it."""

import hashlib
import os
import time
from pathlib import Path

from opmatrix.base.cache.store import Store, key_of

_LARGE_BYTES = 2**20
_COARSEST_CLOCK_SECONDS = 2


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
