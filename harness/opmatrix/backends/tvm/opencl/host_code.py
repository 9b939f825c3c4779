"""Reads the launches out of a function that TVM has split from its kernels.

It follows allocations, loops, integer arithmetic and launches. Anything else is an error, since to pass
over it would be to run other code than TVM would.
"""

import math
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import tirx

from opmatrix import Params, WrongSignature
from opmatrix.backends.tvm.opencl.program import HostCode, Launch, Pointer

_AXES = {f"{level}Idx.{axis}" for level in ("block", "thread") for axis in "xyz"}


class Unfollowable(Exception):
    def __init__(self, what: object) -> None:
        super().__init__(f"opmatrix launches OpenCL kernels itself, and can't follow this host code: {what}")


def follow(function: Any, params: Params) -> HostCode:
    reader = _Reader(function, params)
    reader.run(function.body)
    if not reader.code.launches:
        raise ValueError("the function launches no kernel; bind its loops to blockIdx and threadIdx")
    return reader.code


class _Reader:
    def __init__(self, function: Any, params: Params) -> None:
        self.code = HostCode()
        self._tensors = len(function.params)
        self._pointers = {buffer: Pointer(index) for index, buffer in enumerate(function.params)}
        self._numbers: dict[Any, Any] = {}
        tensors = {**params.inputs(), "the output": params.output()}
        for (name, tensor), buffer in zip(tensors.items(), function.params, strict=True):
            self._match(name, buffer, tensor.shape, tensor.dtype)

    def run(self, statement: Any) -> None:
        match statement:
            case tirx.SeqStmt():
                for each in statement.seq:
                    self.run(each)
            case tirx.AllocBuffer() if statement.buffer.scope() == "global":
                self._allocate(statement.buffer)
            case tirx.DeclBuffer():
                self._pointers[statement.buffer] = self._pointer(statement.data)
            case tirx.Bind():
                self._numbers[statement.var] = self._constant(statement.value)
            case tirx.For() if statement.step is None:
                first, variable = int(self._constant(statement.min)), statement.loop_var
                for value in range(first, first + int(self._constant(statement.extent))):
                    self._numbers[variable] = tirx.const(value, variable.ty.dtype)
                    self.run(statement.body)
            case tirx.Evaluate() if _calls(statement.value, "tirx.call_ffi_kernel"):
                self.code.launches.append(self._launch(statement.value))
            case _:
                raise Unfollowable(statement)

    def _match(self, name: str, buffer: Any, shape: tuple[int, ...], dtype: str) -> None:
        """Gives symbolic extents their values, and checks the tensor as TVM would at the call."""
        if (extents := getattr(buffer, "shape", None)) is None:
            raise WrongSignature(f"{name} is not a buffer")
        for extent, size in zip(extents, shape, strict=False):
            if isinstance(extent, tvm.ir.Var):
                self._numbers.setdefault(extent, tirx.const(size, extent.ty.dtype))
        if len(extents) != len(shape) or tuple(int(self._constant(each)) for each in extents) != shape:
            raise WrongSignature(f"{name} has the shape {extents}, expected {shape}")
        if str(buffer.dtype) != dtype:
            raise WrongSignature(f"{name} has the dtype {buffer.dtype}, expected {dtype}")

    def _allocate(self, buffer: Any) -> None:
        size = math.prod(int(self._constant(each)) for each in buffer.shape)
        self._pointers[buffer] = Pointer(self._tensors + len(self.code.temporaries))
        self.code.temporaries.append(size * tvm.DataType(str(buffer.dtype)).itemsize)

    def _launch(self, call: Any) -> Launch:
        name, *values = call.args
        tags = [str(tag) for tag in call.attrs.launch_params]
        if "tirx.use_dyn_shared_memory" in tags:
            raise ValueError("TVM's OpenCL code gives each thread its own 'shared.dyn' memory; use 'shared'")
        if not _AXES.issuperset(tags):
            raise Unfollowable(call)
        count = len(values) - len(tags)
        extents = {tag: int(self._constant(value)) for tag, value in zip(tags, values[count:], strict=True)}
        return Launch(
            str(name.value),
            tuple(map(self._argument, values[:count])),
            groups=tuple(extents.get(f"blockIdx.{axis}", 1) for axis in "xyz"),
            items=tuple(extents.get(f"threadIdx.{axis}", 1) for axis in "xyz"),
        )

    def _argument(self, value: Any) -> Pointer | np.generic:
        if _calls(value, "tirx.buffer_data"):
            return self._pointer(value)
        constant = self._constant(value)
        scalar: np.generic = np.dtype(str(constant.ty.dtype)).type(constant.value)
        return scalar

    def _pointer(self, value: Any) -> Pointer:
        if _calls(value, "tirx.buffer_data") and value.args[0] in self._pointers:
            return self._pointers[value.args[0]]
        raise Unfollowable(value)

    def _constant(self, value: Any) -> Any:
        if isinstance(value.ty, tvm.ir.PrimType):
            given = tvm_ffi.structural_map(value, (tvm.ir.Var, lambda each: self._numbers.get(each, each)))
            known = tvm.sym.Analyzer().simplify(given)
            if isinstance(known, tirx.IntImm | tirx.FloatImm):
                return known
        raise Unfollowable(value)


def _calls(value: Any, name: str) -> bool:
    return isinstance(value, tvm.ir.Call) and getattr(value.op, "name", None) == name
