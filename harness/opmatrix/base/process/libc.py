"""The C library and whatever else this process has loaded globally."""

import ctypes
import functools


@functools.cache
def libc() -> ctypes.CDLL:
    """Opened on first use, because Windows can't open it and must still import opmatrix to be told so."""
    return ctypes.CDLL(None, use_errno=True)
