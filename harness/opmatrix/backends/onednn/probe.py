"""Loads a copy of oneDNN to ask for its version, so only a worker imports this file."""

import ctypes

from opmatrix.toolkit import provider


def onednn(path: str) -> tuple[str, str]:
    dll = ctypes.CDLL(path)
    dll.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
    return str(provider("dnnl_version", dll)), ".".join(map(str, dll.dnnl_version()[:3]))
