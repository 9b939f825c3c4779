"""Gives access to the C library, and to whatever else this process has loaded globally."""

import ctypes
import functools


@functools.cache
def libc() -> ctypes.CDLL:
    """Open the C library on first use.

    This fails on Windows, where importing opmatrix must still work so that it can say that Windows is
    unsupported.
    """
    return ctypes.CDLL(None, use_errno=True)
