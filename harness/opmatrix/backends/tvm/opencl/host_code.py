"""Reads the launches out of a function that TVM has split from its kernels.

It follows allocations, loops, integer arithmetic, launches, and a Relax graph's calls of its PrimFuncs.
Anything else is an error, because skipping it would run different code than TVM would.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import tvm
import tvm_ffi
from tvm import tirx

from opmatrix import Params, WrongSignature
from opmatrix.backends.tvm.opencl.program import HostCode, Launch, Pointer
from opmatrix.backends.tvm.relax.entry import ADDRESS, TYPE_CODE
from opmatrix.toolkit import arguments_of

_AXES = {f"{level}Idx.{axis}" for level in ("block", "thread") for axis in "xyz"}


class Unfollowable(Exception):
    def __init__(self, what: object) -> None:
        super().__init__(f"opmatrix launches OpenCL kernels itself, and can't follow this host code: {what}")


class _DLTensor(NamedTuple):
    """A tensor as it is passed to a function."""

    pointer: Pointer
    shape: tuple[int, ...]
    dtype: str


def follow(module: Any, entry: str, params: Params) -> HostCode:
    function, tensors = module[entry], {name: each.stored for name, each in arguments_of(params).items()}
    reader = _Reader(module, HostCode(), len(tensors))
    given = (_DLTensor(Pointer(index), each.shape, each.dtype) for index, each in enumerate(tensors.values()))
    reader.bind(list(zip(tensors, function.params, given, strict=True)))
    reader.run(function.body)
    if not reader.code.launches:
        raise ValueError("the function launches no kernel; bind its loops to blockIdx and threadIdx")
    return reader.code


class _Reader:
    """Follows one call of a function, and adds what it allocates and launches to `code`."""

    def __init__(self, module: Any, code: HostCode, tensors: int) -> None:
        self._module, self.code, self._tensors = module, code, tensors
        self._pointers: dict[Any, Pointer] = {}
        self._handles: dict[Any, _DLTensor] = {}
        self._numbers: dict[Any, Any] = {}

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
            case tirx.Evaluate() if _calls(statement.value, "tirx.tvm_call_cpacked"):
                self._call(statement.value)
            case tirx.Evaluate() if self._reaches(statement.value, "tirx.tvm_struct_set", TYPE_CODE):
                handle, *_, code = statement.value.args
                tensor = self._handles[handle]
                dtype = tvm_ffi.dtype.from_dlpack_data_type((int(code), tvm.DataType(tensor.dtype).bits, 1))
                self._handles[handle] = tensor._replace(dtype=str(dtype))
            case _:
                raise Unfollowable(statement)

    def bind(self, arguments: list[tuple[str, Any, _DLTensor]]) -> None:
        """Give buffers their tensors and symbolic extents their values, and check each as TVM would."""
        for name, buffer, tensor in arguments:
            if getattr(buffer, "shape", None) is None:
                raise WrongSignature(f"{name} is not a buffer")
            self._pointers[buffer] = tensor.pointer
            for extent, size in zip(buffer.shape, tensor.shape, strict=False):
                if isinstance(extent, tvm.ir.Var):
                    self._numbers.setdefault(extent, tirx.const(size, extent.ty.dtype))
        for name, buffer, (_, shape, dtype) in arguments:
            extents = buffer.shape
            if len(extents) != len(shape) or tuple(int(self._constant(each)) for each in extents) != shape:
                raise WrongSignature(f"{name} has the shape {extents}, expected {shape}")
            if str(buffer.dtype) != dtype:
                raise WrongSignature(f"{name} has the dtype {buffer.dtype}, expected {dtype}")

    def _call(self, call: Any) -> None:
        name, arguments = call.args[0].value, call.args[1:]
        if name not in self._module or len(self._module[name].params) != len(arguments):
            raise Unfollowable(call)
        callee = _Reader(self._module, self.code, self._tensors)
        buffers = []
        for parameter, argument in zip(self._module[name].params, arguments, strict=True):
            if isinstance(parameter.ty, tvm.ir.PrimType):
                callee._numbers[parameter] = self._constant(argument.astype(str(parameter.ty)))
            elif tirx.is_buffer_var(parameter):
                buffers.append((f"{name}'s {parameter.name}", parameter, self._tensor(argument)))
            else:
                callee._handles[parameter] = self._tensor(argument)
        callee.bind(buffers)
        callee.run(self._module[name].body)

    def _tensor(self, value: Any) -> _DLTensor:
        if self._reaches(value, "tirx.tvm_struct_get", ADDRESS):
            return self._handles[value.args[0]]
        if _calls(value, "tirx.tvm_stack_make_array"):
            data, extents, strides, _, element, offset = value.args
            if not (self._constant(strides).value or self._constant(offset).value):
                shape = tuple(int(self._constant(each)) for each in extents.args)
                return _DLTensor(self._pointer(data), shape, str(element.ty))
        raise Unfollowable(value)

    def _reaches(self, value: Any, accessor: str, field: int) -> bool:
        """Whether the value calls the accessor on that field of a DLTensor that this function was given."""
        if not (_calls(value, accessor) and value.args[0] in self._handles):
            return False
        return [self._constant(each).value for each in value.args[1:3]] == [0, field]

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
