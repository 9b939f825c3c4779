"""Gives access to the C library, and to whatever else this process has loaded globally."""

import ctypes
import functools


@functools.cache
def libc() -> ctypes.CDLL:
    """Open the C library on first use. Windows can't, but must import opmatrix to learn it is unsupported."""
    return ctypes.CDLL(None, use_errno=True)
