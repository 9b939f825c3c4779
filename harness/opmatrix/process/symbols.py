"""Asks the dynamic linker which file defines a symbol in this process."""

import ctypes
import os
from pathlib import Path

_PROCESS = ctypes.CDLL(None)


class _SymbolInfo(ctypes.Structure):
    """`Dl_info`."""

    _fields_ = (("file", ctypes.c_char_p), *((name, ctypes.c_void_p) for name in ("base", "name", "address")))


def provider(symbol: str, dll: ctypes.CDLL = _PROCESS) -> Path | None:
    """The real file that defines a symbol. By default it is the one that wins in the global scope."""
    info = _SymbolInfo()
    if hasattr(dll, symbol) and _PROCESS.dladdr(dll[symbol], ctypes.byref(info)):
        return Path(os.fsdecode(info.file)).resolve()
    return None
