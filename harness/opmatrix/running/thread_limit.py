"""Changes the number of threads of the libraries that a worker has loaded, for one launch."""

import functools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import threadpoolctl

from opmatrix.running.threads import thread_environment


@contextmanager
def thread_limit(threads: int, variables: Iterable[str], libraries: int) -> Iterator[None]:
    """Set the thread count of OpenMP and the BLAS libraries, and the variables that others may read.

    `libraries` is the number of loaded shared libraries. The search for thread pools is repeated only when
    that number changes.
    """
    wanted = thread_environment(threads, variables)
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    os.environ.update(wanted)
    try:
        with _pools(libraries).limit(limits=threads):
            yield
    finally:
        os.environ.update(before)


@functools.lru_cache(maxsize=1)
def _pools(libraries: int) -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
