"""Temporary folders for kernels' files, which a worker that crashes or is killed doesn't leave behind."""

import subprocess
import tempfile
from pathlib import Path

from opmatrix.backends.reuse.loaded import SCRATCH

# However this process ends, the pipe closes and the folder goes.
_CLEANER = ("/bin/sh", "-c", 'read _; rm -rf "$0"')
_cleaners: list[subprocess.Popen[bytes]] = []


def scratch_folder() -> Path:
    """A new one, which lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix=SCRATCH))
    _cleaners.append(subprocess.Popen([*_CLEANER, folder], stdin=subprocess.PIPE, start_new_session=True))
    return folder
