"""Runs one primitive on a kernel's buffers, with a reorder wherever it wants another layout."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_int32, c_void_p
from enum import IntEnum

from opmatrix import Unsupported
from opmatrix.backends.onednn.runtime import Handle, Runtime, dims
from opmatrix.backends.onednn.tensor import StridedTensor
from opmatrix.toolkit import DTYPES, Array

_FORMAT_ANY = 1
_QUERY_IMPLEMENTATION, _QUERY_ARGUMENT = 8, 255
_NO_MEMORY, _ALLOCATE = c_void_p(), c_void_p(-1)


class Arg(IntEnum):
    """The role of a primitive's argument, with the value of its `DNNL_ARG_` constant."""

    SOURCE = 1
    SECOND_SOURCE = 2
    DESTINATION = 17
    WEIGHTS = 33
    SOURCE_SCALES = 4096 | SOURCE
    WEIGHTS_SCALES = 4096 | WEIGHTS
    BIAS = 41
    SCALE = 51
    SHIFT = 52
    DESTINATION_GRADIENT = 145
    WEIGHTS_GRADIENT = 161
    SOURCE_ZERO_POINT = 8192 | SOURCE
    WEIGHTS_ZERO_POINT = 8192 | WEIGHTS


SCALES = Arg.SOURCE_SCALES, Arg.WEIGHTS_SCALES
"""These arguments belong to a primitive's attributes, so oneDNN reports no layout for them."""


class _Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def _data_type(runtime: Runtime, tensor: StridedTensor) -> int:
    """Return oneDNN's number for the tensor's dtype, or decline if its primitives can't hold the tensor."""
    name = runtime.function("dt2str", c_char_p)(tensor.data_type)
    if name.startswith(b"unknown") or tensor.dtype == "bool":  # only graphs support bool
        raise Unsupported(f"the primitives of oneDNN {runtime.version} have no {tensor.dtype}")
    if DTYPES[tensor.dtype].packed and any(stride > 1 and stride % 2 for stride in tensor.strides):
        raise Unsupported(f"oneDNN needs each row of {tensor.dtype} to start at a whole byte")
    return tensor.data_type


def as_stored(runtime: Runtime, tensor: StridedTensor) -> Handle:
    arguments = len(tensor.shape), dims(tensor.shape), _data_type(runtime, tensor), dims(tensor.strides)
    return runtime.create("memory_desc", "memory_desc_create_with_strides", *arguments)


def any_layout(runtime: Runtime, tensor: StridedTensor) -> Handle:
    arguments = len(tensor.shape), dims(tensor.shape), _data_type(runtime, tensor), _FORMAT_ANY
    return runtime.create("memory_desc", "memory_desc_create_with_tag", *arguments)


def describe_reorder(runtime: Runtime, source: object, destination: object) -> Handle:
    arguments = source, runtime.engine, destination, runtime.engine, None
    return runtime.create("primitive_desc", "reorder_primitive_desc_create", *arguments)


class _PrimitiveCall:
    def __init__(self, runtime: Runtime, description: Handle, memories: Mapping[Arg, Handle]) -> None:
        self._runtime = runtime
        self._primitive = runtime.create("primitive", "primitive_create", description)
        self._memories = memories

    def run(self) -> None:
        pairs = [_Argument(role, memory.address) for role, memory in self._memories.items()]
        arguments = (_Argument * len(pairs))(*pairs)
        self._runtime.call("primitive_execute", self._primitive, self._runtime.stream, len(pairs), arguments)


class Primitive:
    """A primitive with its reorders. Call it with an array for each of its tensors, in their order."""

    def __init__(
        self,
        runtime: Runtime,
        description: Handle,
        tensors: Mapping[Arg, StridedTensor],
        zero_points: Mapping[Arg, int] | None = None,
    ) -> None:
        self._runtime = runtime
        self._zero_points = {role: c_int32(value) for role, value in (zero_points or {}).items()}
        self._buffers: list[Handle] = []
        before, after, memories = [], [], {}
        for role, value in self._zero_points.items():
            layout = as_stored(runtime, StridedTensor.dense((), "int32"))
            memories[role] = self._memory(layout, c_void_p(ctypes.addressof(value)))
        query = runtime.function("primitive_desc_query_md", c_void_p)
        for role, tensor in tensors.items():
            stored, wanted = as_stored(runtime, tensor), c_void_p(query(description, _QUERY_ARGUMENT, role))
            memories[role] = buffer = self._memory(stored, _NO_MEMORY)
            self._buffers.append(buffer)
            if role in SCALES or runtime.function("memory_desc_equal")(stored, wanted):
                continue
            memories[role] = copy = self._memory(wanted, _ALLOCATE)
            if role in {Arg.DESTINATION, Arg.WEIGHTS_GRADIENT}:
                after.append(self._reorder((wanted, stored), (copy, buffer)))
            else:
                before.append(self._reorder((stored, wanted), (buffer, copy)))
        self._steps = [*before, _PrimitiveCall(runtime, description, memories), *after]
        name = c_char_p()
        runtime.call("primitive_desc_query", description, _QUERY_IMPLEMENTATION, 0, byref(name))
        self.implementation = (name.value or b"").decode()

    def __call__(self, *arrays: Array) -> None:
        for buffer, array in zip(self._buffers, arrays, strict=True):
            self._runtime.call("memory_set_data_handle", buffer, c_void_p(array.ctypes.data))
        for step in self._steps:
            step.run()
        self._runtime.wait()

    def _memory(self, layout: object, address: c_void_p) -> Handle:
        return self._runtime.create("memory", "memory_create", layout, self._runtime.engine, address)

    def _reorder(self, layouts: Sequence[object], memories: Sequence[Handle]) -> _PrimitiveCall:
        ends = dict(zip((Arg.SOURCE, Arg.DESTINATION), memories, strict=True))
        return _PrimitiveCall(self._runtime, describe_reorder(self._runtime, *layouts), ends)
