"""Asks the dynamic linker what is in this process."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from opmatrix.base.process.libc import libc


class _SymbolInfo(ctypes.Structure):
    """The C structure `Dl_info`, which `dladdr` fills in."""

    _fields_ = (("file", ctypes.c_char_p), *((name, ctypes.c_void_p) for name in ("base", "name", "address")))


def provider(symbol: str, dll: ctypes.CDLL | None = None) -> Path | None:
    """Return the real path of the library that defines a symbol for `dll`, or for the global scope."""
    info, dll = _SymbolInfo(), dll or libc()
    if hasattr(dll, symbol) and libc().dladdr(dll[symbol], ctypes.byref(info)):
        return Path(os.fsdecode(info.file)).resolve()
    return None


class _Object(ctypes.Structure):
    """The first fields of the C structure `dl_phdr_info`."""

    _fields_ = (("base", ctypes.c_void_p), ("name", ctypes.c_char_p))


_Visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Object), ctypes.c_size_t, ctypes.c_void_p)


def loaded_libraries() -> list[str]:
    """Return the paths at which the loaded shared libraries were found. Outside Linux the list is empty."""
    if sys.platform != "linux":
        return []
    names: list[bytes] = []

    def visit(found: Any, size: int, data: None) -> int:
        names.append(found.contents.name)
        return 0

    libc().dl_iterate_phdr(_Visitor(visit), None)
    return [os.fsdecode(each) for each in names if each and b"/" in each]
