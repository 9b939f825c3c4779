"""Keeps an edited file from running as its old bytecode.

Python trusts a `.pyc` if the source still has the same size and modification time, to the second. So it
misses a quick edit. Outside installed packages, a worker accepts only a `.pyc` that records a hash of its
source (PEP 552).
"""

import functools
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from opmatrix.base.project import HARNESS, is_installed

_CHECKED_BY_HASH = MAGIC_NUMBER + (0b11).to_bytes(4, "little")
_HEADER_BYTES = 16
_read = SourceFileLoader.get_data


@functools.cache
def check_by_hash() -> None:
    """Make imports check bytecode by hash. Patching the loader's class covers editable installs too."""
    SourceFileLoader.get_data = _get_data  # type: ignore[assignment,method-assign]


def restart_if_stale() -> None:
    """Start this process again if a start-up hook, such as `sitecustomize`, ran from an outdated `.pyc`."""
    stale = [path for module in list(sys.modules.values()) if (path := _stale_bytecode(module))]
    for path in stale:
        path.unlink(missing_ok=True)
    if stale:
        os.execv(sys.executable, sys.orig_argv)


def _get_data(self: SourceFileLoader, path: str) -> bytes:
    """Read a file, but give a date-checked `.pyc` a wrong hash, so that Python rewrites it with a hash."""
    if not (os.fspath(path).endswith(".pyc") and _is_editable(os.fspath(self.path))):
        return _read(self, path)
    try:
        stored = _read(self, path)
    except OSError:
        stored = b""
    return stored if stored.startswith(_CHECKED_BY_HASH) else _CHECKED_BY_HASH.ljust(_HEADER_BYTES, b"\0")


def _stale_bytecode(module: object) -> Path | None:
    spec = getattr(module, "__spec__", None)
    if not (spec and isinstance(spec.loader, SourceFileLoader) and spec.cached and _is_editable(spec.origin)):
        return None
    current = spec.loader.source_to_code(Path(spec.origin).read_bytes(), spec.origin)
    try:
        ran = marshal.loads(Path(spec.cached).read_bytes()[_HEADER_BYTES:])
    except (OSError, EOFError, ValueError):  # Python couldn't have used it either
        return None
    return None if ran == current else Path(spec.cached)


def _is_editable(source: str) -> bool:
    return not (source.startswith(HARNESS) or is_installed(source) or is_installed(os.path.realpath(source)))
