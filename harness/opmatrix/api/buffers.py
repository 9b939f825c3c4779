"""Lays out a case's tensors in shared memory, with fences around each one.

    | margin | tensor, 64-byte aligned | gap under 64 bytes | guard page | margin ...

A read past either end of an input meets NaNs or the guard page, and a write leaves a mark or faults.
"""

import ctypes
import mmap
import os
from typing import NamedTuple

import numpy as np

from opmatrix.api.arrays import OUTPUT_FENCE, POISON, Array, Fence, numpy_dtype
from opmatrix.api.params import Params
from opmatrix.base.process.libc import libc

_ALIGNMENT = 64
_LEAST_MARGIN = 1024
_PROT_NONE = 0


class Region(NamedTuple):
    """One tensor with its fences. Copy all of `memory` to a device, so that the fences work there too."""

    tensor: Array
    memory: Array
    """The margin, the tensor and the gap, as bytes. The guard page follows them."""
    front: int
    """The index of the tensor's first byte in `memory`."""
    offset: int
    """The offset of `memory` in the shared file."""
    name: str
    filling: int
    """The byte that the fences must hold."""


class Buffers:
    """A case's inputs and output in shared memory, as `source.buffers` gives them to a session.

    The layout follows from the parameters alone, so every process that maps the file sees the same tensors.
    """

    def __init__(self, descriptor: int, params: Params) -> None:
        inputs = params.inputs()
        tensors = [*inputs.items(), ("the output", params.output())]
        spans = [
            _round_up(_LEAST_MARGIN + tensor.nbytes + _ALIGNMENT, mmap.PAGESIZE) for _, tensor in tensors
        ]
        size = sum(spans) + len(spans) * mmap.PAGESIZE
        memory = _map(descriptor, size)

        self.descriptor, self.size = descriptor, size
        self.regions: list[Region] = []
        """The regions of the inputs, followed by that of the output."""
        self.fences: list[Fence] = []
        margin = 0
        for (name, tensor), span in zip(tensors, spans, strict=True):
            guard = margin + span
            start = guard - _round_up(tensor.nbytes, _ALIGNMENT)
            end = start + tensor.nbytes
            array = memory[start:end].view(numpy_dtype(tensor.dtype)).reshape(tensor.shape)
            filling = POISON if name in inputs else OUTPUT_FENCE
            self.regions.append(Region(array, memory[margin:guard], start - margin, margin, name, filling))
            self.fences.append(Fence(f"before the start of {name}", memory[margin:start], filling))
            self.fences.append(Fence(f"past the end of {name}", memory[end:guard], filling))
            _forbid(memory[guard : guard + mmap.PAGESIZE])
            margin = guard + mmap.PAGESIZE
        *arrays, self.output = (region.tensor for region in self.regions)
        self.inputs = dict(zip(inputs, arrays, strict=True))


def _map(descriptor: int, size: int) -> Array:
    if os.fstat(descriptor).st_size < size:  # it never shrinks: a kernel may still hold an old array
        os.ftruncate(descriptor, size)
    return np.frombuffer(mmap.mmap(descriptor, size), np.uint8)


def _forbid(page: Array) -> None:
    if libc().mprotect(ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(len(page)), _PROT_NONE):
        raise OSError(ctypes.get_errno(), "can't make a guard page")


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
