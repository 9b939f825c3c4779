"""Temporary folders for kernels' files, which a worker that crashes or is killed doesn't leave behind."""

import subprocess
import tempfile
from pathlib import Path

from opmatrix.backends.tvm.reuse.loaded import SCRATCH

# A shell waits on a pipe from this process, and removes the folder when the pipe closes for any reason.
_CLEANER = ("/bin/sh", "-c", 'read _; rm -rf "$0"')
_cleaners: list[subprocess.Popen[bytes]] = []


def scratch_folder(parent: str | None = None) -> Path:
    """Make a folder that lasts as long as this process, by default among the temporary files."""
    folder = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=parent)).absolute()
    _cleaners.append(subprocess.Popen([*_CLEANER, folder], stdin=subprocess.PIPE, start_new_session=True))
    return folder
