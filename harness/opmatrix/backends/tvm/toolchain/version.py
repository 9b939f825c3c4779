"""Tells whether a TVM is too old for opmatrix."""

import re
from pathlib import Path

from opmatrix.backends.tvm.toolchain.files import package_folders

OLDEST_TVM = "0.26"
_UNTAGGED = re.compile(r"0\.[01](\.\d+)?\.?dev")
"""The version that setuptools-scm gives a build from a clone without tags, however new it is."""
_FILES_WITH_A_VERSION = ("_version.py", "libinfo.py", "_ffi/libinfo.py", "__init__.py")


def is_too_old(version: str) -> bool:
    """Compare only the first two numbers, so that a build called 0.26.dev0 counts as 0.26."""
    return (
        bool(_numbers(version)) and not _UNTAGGED.match(version) and _numbers(version) < _numbers(OLDEST_TVM)
    )


def written_version() -> str:
    """Read the version from TVM's sources, without importing them. It is empty if they state none."""
    files = (Path(folder, name) for folder in package_folders("tvm") for name in _FILES_WITH_A_VERSION)
    for file in filter(Path.is_file, files):
        if stated := re.search(r"""__version__ = (?:version = )?["'](.+?)["']""", file.read_text("latin-1")):
            return stated[1]
    return ""


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"v?(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else ()
