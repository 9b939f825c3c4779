"""What files hold. A date proves nothing: a copy keeps it, and a fresh checkout changes it."""

import hashlib
import os
import time
from pathlib import Path

from opmatrix.base.cache.store import Store, key_of

_LARGE_BYTES = 2**20
_COARSEST_CLOCK_SECONDS = 2


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """No program can write a file and keep all of these, since it can't set ctime."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: str, store: Store) -> str:
    """Empty for a file that can't be read. A large one, such as TVM's compiler, is read only once."""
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
