"""Loads a copy of oneDNN to ask for its version, so only a worker imports this file."""

import ctypes

from opmatrix.backends.onednn.loading import read_version
from opmatrix.toolkit import provider


def onednn(path: str) -> tuple[str, str]:
    dll = ctypes.CDLL(path)
    return str(provider("dnnl_version", dll)), read_version(dll)
