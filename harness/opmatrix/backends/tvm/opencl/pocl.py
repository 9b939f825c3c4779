"""Keeps what PoCL compiles in the compile cache.

PoCL's own cache has no limit, trusts a damaged file, and needs a folder that it can write. So PoCL gets a
temporary folder, which holds one program's files at a time.
"""

import os
import pickle
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from opmatrix.backends.tvm.reuse import kernels, loaded
from opmatrix.backends.tvm.scratch import scratch_folder
from opmatrix.toolkit import digest, key_of

_VARIABLE = "POCL_CACHE_DIR"


class PoclFiles:
    """Caches PoCL's files, unless the user has given PoCL a folder. Create this before PoCL starts."""

    def __init__(self) -> None:
        self._folder = None if os.environ.get(_VARIABLE) else _folder_for_programs()
        self._driver: list[str] = []
        self._key, self._restored = "", set[str]()
        if self._folder:
            os.environ[_VARIABLE] = str(self._folder)

    def restore(self, text: str, device: str, wanted: bool) -> None:
        """Put a program's cached files in PoCL's folder. PoCL's own hash keeps it from using wrong ones."""
        self._key = ""
        if not self._folder:
            return
        for each in self._folder.iterdir():
            shutil.rmtree(each, ignore_errors=True)
        if not (wanted and kernels.enabled()):
            return
        store = kernels.store()
        if not self._driver:
            libraries = filter(re.compile("pocl|LLVM|clang").search, loaded.library_files())
            self._driver = sorted(digest(each, store) for each in libraries)
        settings = {name: value for name, value in os.environ.items() if name.startswith("POCL_EXTRA")}
        self._key = key_of("PoCL", text, device, self._driver, settings)
        files: dict[str, bytes] = pickle.loads(stored) if (stored := store.get(self._key)) else {}
        self._restored = set(files)
        for name, content in files.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(content)

    def keep(self) -> None:
        """Cache any new files. Call this after a launch, since PoCL compiles at the first launch."""
        if self._folder and self._key:
            paths = {str(each.relative_to(self._folder)): each for each in self._folder.glob("*/**/*")}
            files = {name: each.read_bytes() for name, each in paths.items() if each.is_file()}
            if files.keys() - self._restored:
                kernels.store().put(self._key, pickle.dumps(files))
        self._key = ""


def _folder_for_programs() -> Path | None:
    """Make a folder from which PoCL can load code. A container's /tmp is often mounted noexec."""
    for parent in (tempfile.gettempdir(), "/var/tmp", "."):
        with suppress(OSError):
            if not os.statvfs(parent).f_flag & getattr(os, "ST_NOEXEC", 0):
                return scratch_folder(parent)
    return None
