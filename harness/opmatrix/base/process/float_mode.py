"""Reads and restores a thread's floating-point mode, which any native code can change."""

import ctypes
import struct
import sys
from typing import NamedTuple

from opmatrix.base.process.libc import libc

_ROUNDINGS = {
    (True, True): "to nearest",
    (True, False): "upward",
    (False, True): "downward",
    (False, False): "toward zero",
}
_ENVIRONMENT_BYTES = 256  # more than any system's fenv_t


class FloatMode(NamedTuple):
    rounding: str = "to nearest"
    flushes_inputs: bool = False
    flushes_results: bool = False

    def __str__(self) -> str:
        flushes = self.flushes_inputs or self.flushes_results
        return f"rounding {self.rounding}, subnormals {'flushed to zero' if flushes else 'kept'}"


DEFAULT_MODE = FloatMode()


def current_mode() -> FloatMode:
    """Find the thread's mode by doing arithmetic, since each architecture has its own registers for it."""
    nudge, least = 0.75 * sys.float_info.epsilon, sys.float_info.min
    (subnormal,) = struct.unpack("<d", b"\1" + bytes(7))
    return FloatMode(
        _ROUNDINGS[1 + nudge > 1, -1 - nudge < -1],
        flushes_inputs=subnormal / least == 0,
        flushes_results=not any(struct.pack("<d", least / 2)),  # a comparison would flush its input too
    )


class SavedEnvironment:
    """The whole floating-point environment of this thread, as it is when the object is made."""

    def __init__(self) -> None:
        self._bytes = ctypes.create_string_buffer(_ENVIRONMENT_BYTES)
        libc().fegetenv(self._bytes)

    def restore(self) -> None:
        libc().fesetenv(self._bytes)
