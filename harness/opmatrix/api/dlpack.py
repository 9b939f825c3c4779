"""Hands arrays to other libraries by DLPack, without a copy, so that the fences around them still work."""

import ctypes
from typing import Any

from opmatrix.api.arrays import Array, bits

_BFLOAT, _CUDA = 4, 2


class _Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def dlpack_capsule(array: Array, cuda_address: int | None = None) -> Any:
    """Return a DLPack capsule for an array, bfloat16 included, or for its copy at an address on GPU 0."""
    bfloat = array.dtype.name == "bfloat16"  # NumPy won't export it, so export the bits and correct the type
    capsule = (bits(array) if bfloat else array).__dlpack__()
    head = _Head.from_address(_capsule_pointer(capsule, b"dltensor"))
    if bfloat:
        head.type_code = _BFLOAT
    if cuda_address is not None:
        head.data, head.device_type = cuda_address, _CUDA
    return capsule
