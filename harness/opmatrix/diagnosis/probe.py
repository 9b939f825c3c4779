"""Loads a library to ask for its version, so only a worker imports this."""

import ctypes
import os


def onednn(path: str) -> tuple[str, str]:
    function = ctypes.CDLL(path).dnnl_version
    function.restype = ctypes.POINTER(ctypes.c_int)
    place = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file
    ctypes.CDLL(None).dladdr(function, place)
    return os.path.realpath(os.fsdecode(place[0] or b"")), ".".join(map(str, function()[:3]))
