"""Compiles a PrimFunc with TVM and runs it on this CPU."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi

from opmatrix.api.params import Params
from opmatrix.arrays import Array, bits
from opmatrix.backends.base import Launch, WrongSignature
from opmatrix.targets.target import Target

_DLPACK_TYPE_CODE_OFFSET = 20  # in a DLTensor, after the data pointer, the device and ndim
_DLPACK_BFLOAT = 4
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def build(kernel: Callable[..., Any], params: Params, target: Target, keep: Path | None) -> Launch:
    with tvm_target(target) as compile_for:
        module, entry = _module(kernel(params, compile_for))
        if keep:
            (keep / "kernel.tir.py").write_text(module.script())
        _check_signature(module[entry], params)
        executable = tvm.compile(module, target=compile_for)
    if keep:
        (keep / "kernel.ll").write_text(executable.mod.inspect_source("ll"))
        (keep / "kernel.s").write_text(executable.mod.inspect_source("asm"))
    function = executable.jit()[str(module[entry].attrs["global_symbol"])]

    def launch(inputs: Sequence[Array], output: Array) -> None:
        function(*map(_share, (*inputs, output)))

    return launch


def tvm_target(target: Target) -> Any:
    types = tvm.target.TargetKind.options_from_name(target.kind)
    convert: dict[str, Callable[[Any], object]] = {"int": int, "bool": "true".__eq__, "Array<str>": list}
    options = {
        name: convert.get(types[name], str)(value) for name, value in target.options if name != "kernel"
    }
    return tvm.target.Target({"kind": target.kind, **options})


def _module(built: object) -> tuple[Any, str]:
    """The IRModule, and the name of the function to call."""
    module: Any = built
    if isinstance(module, tvm.tirx.PrimFunc):
        module = tvm.IRModule({"main": module.with_attr("global_symbol", "main")})
    if not isinstance(module, tvm.IRModule):
        raise TypeError(f"a tvm_kernel returns a PrimFunc or an IRModule, not {type(built).__name__}")
    names = [str(name.name_hint) for name in module.get_global_vars()]
    entry = names[0] if len(names) == 1 else "main"
    if entry not in names or not isinstance(module[entry], tvm.tirx.PrimFunc):
        raise TypeError(f"the IRModule needs a PrimFunc called main; it has {', '.join(names) or 'nothing'}")
    module = module.clone()
    module[entry] = module[entry].with_attr("global_symbol", entry)
    return module, entry


def _check_signature(function: Any, params: Params) -> None:
    """TVM checks this too, at the call, but its message doesn't say what the operator expects."""
    tensors = {**params.inputs(), "the output": params.output()}
    if len(function.params) != len(tensors):
        raise WrongSignature(
            f"the PrimFunc takes {len(function.params)} tensors, expected {', '.join(tensors)}"
        )
    for (name, tensor), buffer in zip(tensors.items(), function.params, strict=True):
        extents = getattr(buffer, "shape", None)
        if extents is None or not all(isinstance(each, tvm.tirx.IntImm) for each in extents):
            continue
        if (shape := tuple(map(int, extents))) != tensor.shape:
            raise WrongSignature(f"{name} has the shape {shape}, expected {tensor.shape}")
        if str(buffer.dtype) != tensor.dtype:
            raise WrongSignature(f"{name} has the dtype {buffer.dtype}, expected {tensor.dtype}")


def _share(array: Array) -> Any:
    """The array as a TVM tensor, without a copy, so that the fences around it still work."""
    if array.dtype.name != "bfloat16":
        return tvm_ffi.from_dlpack(array)
    # NumPy won't export bfloat16, so export the bits and correct the type.
    capsule = bits(array).__dlpack__()
    tensor = _capsule_pointer(capsule, b"dltensor")
    ctypes.c_uint8.from_address(tensor + _DLPACK_TYPE_CODE_OFFSET).value = _DLPACK_BFLOAT
    return tvm_ffi.from_dlpack(capsule)
