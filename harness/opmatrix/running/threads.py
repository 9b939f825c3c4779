"""Decides how many threads a worker's libraries may use, and tells them through their variables."""

import os
from collections.abc import Iterable

# A kernel may call any library, whichever backend it belongs to.
_COUNTS = (
    "TVM_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POCL_MAX_PTHREAD_COUNT",
)
# By default TVM pins every process's threads to the same cores, and they spin while the oracle works.
# OpenBLAS's threads spin for 0.1 s when NumPy is imported and after each product.
_IDLE_THREADS = {
    "TVM_BIND_THREADS": "0",
    "TVM_THREAD_POOL_SPIN_COUNT": "0",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


def thread_count(share: int, variables: Iterable[str]) -> int:
    """Return this process's share of the cores, or any lower count that one of these variables has."""
    asked = (os.environ.get(name, "") for name in variables)
    return min([share, *(int(text) for text in asked if text.isdecimal() and int(text))])


def thread_environment(threads: int, variables: Iterable[str] = ()) -> dict[str, str]:
    """Return variables that give every library the same thread count, which is the one the results record."""
    idle = {name: os.environ.get(name, value) for name, value in _IDLE_THREADS.items()}
    return dict.fromkeys((*_COUNTS, *variables), str(threads)) | idle
