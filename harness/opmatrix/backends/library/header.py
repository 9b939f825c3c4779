"""Reads a compiled library's header, to tell a mistake in `-path` from a library for another machine."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from opmatrix.toolkit import Triple, nearest

_ELF_SHARED_OBJECT = 3
_ELF_MACHINES = {
    3: "i386",
    21: "powerpc64le",
    22: "s390x",
    40: "arm",
    62: "x86_64",
    183: "aarch64",
    243: "riscv64",
}
_MACH_O, _UNIVERSAL = b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
_MACH_O_LIBRARIES = {6, 8}
"""The file types MH_DYLIB and MH_BUNDLE."""
_MACH_O_MACHINES = {0x1000007: "x86_64", 0x100000C: "aarch64"}


class NotALibrary(Exception):
    """The path names no shared library. The message has the cause and the remedy."""


def built_for(path: str, host_arch: str) -> Triple:
    """Return the kind of machine that can load a library. If the header doesn't say, assume `host_arch`."""
    head = _head(path)

    def number(start: int, size: int, order: Literal["little", "big"] = "little") -> int:
        return int.from_bytes(head[start : start + size], order)

    if head.startswith(b"\x7fELF"):
        order: Literal["little", "big"] = "big" if number(5, 1) == 2 else "little"
        if number(16, 2, order) == _ELF_SHARED_OBJECT:
            return Triple(_ELF_MACHINES.get(number(18, 2, order), host_arch), "linux")
    if head.startswith(_MACH_O) and number(12, 4) in _MACH_O_LIBRARIES:
        return Triple(_MACH_O_MACHINES.get(number(4, 4), host_arch), "darwin")
    if head.startswith(_UNIVERSAL):
        return Triple(host_arch, "darwin")
    raise NotALibrary(f"{path} isn't a shared library; link one with -shared, or correct -path")


def _head(path: str) -> bytes:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a very long name
        raise NotALibrary(f"{path} is a folder; give -path the library's file")
    if not os.path.isfile(path):  # noqa: PTH113 - likewise
        raise NotALibrary(f"there is no file at {path}; build it, or correct -path{_neighbour(Path(path))}")
    try:
        with Path(path).open("rb") as file:
            return file.read(20)
    except OSError as error:
        raise NotALibrary(f"can't read {path}: {error.strerror}") from None


def _neighbour(path: Path) -> str:
    with suppress(OSError):
        names = (each.name for each in path.parent.iterdir() if {".so", ".dylib"} & {*each.suffixes})
        if match := nearest(path.name, names, cutoff=0.8):
            return f" (did you mean {match!r}?)"
    return ""
