"""Finds out whether a library really lacks a kernel, or has exported it under a wrong name."""

import ctypes
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from os.path import commonprefix
from pathlib import Path

from opmatrix.toolkit import DTYPES, DType

PREFIX = "__tvm_ffi_"
_SUFFIXES = ("", *(f"_{each.short}" for each in DTYPES.values()))
_LEAST_LETTERS = 5
"""Typos are looked for only in names this long. In a shorter one, a letter separates tanh from tan."""


class Exports:
    """The symbols of a library that has been loaded."""

    def __init__(self, path: str) -> None:
        self._path, self._dll = path, ctypes.CDLL(path)

    def has_kernel(self, op: str) -> bool:
        return any(hasattr(self._dll, PREFIX + op + suffix) for suffix in _SUFFIXES)

    def listed(self) -> list[str]:
        return [each for each in self._names if each.startswith(PREFIX) and hasattr(self._dll, each)]

    def misnamed(self, op: str, dtype: DType | None, operators: Collection[str]) -> str:
        """Return a message if a function looks like a misnamed `OP_DTYPE` or `OP`, and "" otherwise."""
        name = f"{op}_{dtype.short}" if dtype else op
        spellings = [f"{op}_{each}" for each in (dtype.short, dtype.name, *dtype.aliases)] if dtype else [op]
        taken = {
            PREFIX + each + suffix for each in operators for suffix in (*_SUFFIXES, "_params", "_accepts")
        }
        for found in self._names:
            if found == PREFIX + name:
                remedy = 'declare it extern "C", with default visibility'
                return f"{self._path} has {found}, but doesn't export it under that name; {remedy}"
            near = found not in taken and any(_is_slip(found, PREFIX + each, op) for each in spellings)
            if near and hasattr(self._dll, found):
                return f"{self._path} exports {found}, which is no kernel's name; rename it {PREFIX}{name}"
        return ""

    def unprefixed(self, op: str, dtype: DType) -> str:
        """Return a message if `OP_DTYPE` lacks the prefix. A bare `OP` proves nothing: libm has `exp`."""
        if not hasattr(self._dll, name := f"{op}_{dtype.short}"):
            return ""
        return f"{self._path} exports {name} without TVM-FFI's prefix; export it as {PREFIX}{name}"

    @cached_property
    def _names(self) -> list[str]:
        return sorted(set(_symbol_names(Path(self._path).read_bytes())))


def _symbol_names(content: bytes) -> Iterator[str]:
    """Yield the names in an ELF or Mach-O string table that mention TVM or FFI, without C++'s mangling."""
    for match in re.finditer(rb"tvm|ffi|TVM|FFI", content):
        start = content.rfind(b"\0", max(0, match.start() - 32), match.start()) + 1
        whole = start and re.match(rb"(?:_?_ZL?(\d{1,3}))?(\w+)[\0.]", content[start : start + 256])
        if whole:
            name = whole[2][: int(whole[1] or 256)].decode()
            yield from {name, name.replace(f"_{PREFIX}", PREFIX)}  # Mach-O adds an underscore


def _is_slip(found: str, wanted: str, op: str) -> bool:
    """Whether two names differ only in letter case, underscores and one typing error."""
    found, wanted, op, prefix = (each.lower().replace("_", "") for each in (found, wanted, op, PREFIX))
    at = len(commonprefix([found, wanted]))  # noqa: RUF071 - these are names, not paths
    got, want = found[at:], wanted[at:]
    swapped = got[:2] == want[:2][::-1] and got[2:] == want[2:]
    doubled = got[1:] == want and got[:1] == found[at - 1].strip("0123456789")
    if got == want or swapped or doubled:
        return True
    # A different first letter or digit is no typo: qmatmul and conv3d are operators of their own.
    inside = at < len(prefix) or (len(op) >= _LEAST_LETTERS and 0 < at - len(prefix) < len(op))
    return inside and not got[:1].isdigit() and (got[1:] in {want, want[1:]} or got == want[1:])
