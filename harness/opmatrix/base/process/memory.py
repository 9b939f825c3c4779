"""Sets up a worker's memory: the file that processes map to share it, and the C library's heap."""

import os
import tempfile

from opmatrix.base.process.libc import libc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def anonymous_file() -> int:
    """Open a file for processes to share, and return its descriptor.

    It has no name, so nothing is left behind, and a container's small /dev/shm doesn't limit it.
    """
    if hasattr(os, "memfd_create"):
        return os.memfd_create("opmatrix")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def reuse_freed_memory() -> None:
    """Keep glibc from returning each large block to the system, and faulting it in again.

    Don't call this in a process whose kernels allocate from the heap, since it changes what they get.
    """
    if mallopt := getattr(libc(), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)
