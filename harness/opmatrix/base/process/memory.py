"""Creates the file that processes map to share memory."""

import os
import tempfile


def anonymous_file() -> int:
    """Open a file for processes to share, and return its descriptor.

    It has no name, so nothing is left behind, and a container's small /dev/shm doesn't limit it.
    """
    if hasattr(os, "memfd_create"):
        return os.memfd_create("opmatrix")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
