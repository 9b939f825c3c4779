"""Opens a native library, and asks the dynamic linker what else is in the process."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

from opmatrix.api.copies import Copy, NativeLibrary
from opmatrix.api.session import Broken
from opmatrix.base.process.symbols import provider


def open_library(library: NativeLibrary) -> tuple[ctypes.CDLL, Copy]:
    """Load a library's preferred copy, and say which that is. Raises `Broken` if it doesn't load."""
    if not (copy := library.preferred()):
        raise Broken(f"{library.title} was there when the run was planned, and now it can't be found")
    try:
        return ctypes.CDLL(copy.path), copy
    except OSError as error:
        cause = str(error).removeprefix(f"{copy.path}: ")
        raise Broken(f"{library.title} at {copy.path}, from {copy.source}, doesn't load: {cause}") from None


def bind(dll: ctypes.CDLL, name: str, arguments: Sequence[Any] | None, result: Any = ctypes.c_int) -> Any:
    """Return a C function with these types. It is a new object, so other users of `dll` keep their types."""
    try:
        function: Any = dll[name]
    except AttributeError:
        raise Broken(f"{dll._name} lacks {name}; use a newer or a complete build") from None
    function.argtypes, function.restype = arguments, result
    return function


def intruder(symbol: str) -> tuple[str, str]:
    """Return what loaded this symbol's library into the global scope, and how the user can keep it out."""
    for entry in os.environ.get("LD_PRELOAD", "").replace(":", " ").split():
        try:
            preloaded = ctypes.CDLL(entry, os.RTLD_NOLOAD)
        except OSError:  # the loader skipped this entry too
            continue
        if provider(symbol, preloaded) == provider(symbol):  # it, or a library it needs, defines it
            return f"LD_PRELOAD={entry}", "take it out of LD_PRELOAD"
    return "an earlier import that loaded it globally", "keep that import out of the kernel's file"
