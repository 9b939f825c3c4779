"""Calls the functions that a user's shared library exports by TVM-FFI's C ABI."""

import ctypes
import functools
import importlib.util
from pathlib import Path
from typing import Any

import tvm_ffi

from opmatrix.api.params import Params
from opmatrix.backends.base import Broken, Built, Source, Unsupported
from opmatrix.backends.dlpack import share
from opmatrix.buffers import Buffers
from opmatrix.dtypes import DTYPES
from opmatrix.errors import unknown
from opmatrix.targets.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    _module(resolved.target.text("path"))
    return {"tvm-ffi": str(tvm_ffi.__version__)}


def build(source: Source, buffers: Buffers) -> Built:
    module, op = _module(source.resolved.target.text("path")), source.op
    names = (f"{op}_{DTYPES[source.params.dtype].short}", op)
    if not (name := next(filter(module.implements_function, names), None)):
        raise Unsupported(f"the library exports neither OP_{names[0].rpartition('_')[2]} nor OP, for {op}")
    wanted = module[f"{op}_params"]() if module.implements_function(f"{op}_params") else ""
    values = [
        value for each in str(wanted).replace(",", " ").split() for value in _values(source.params, each, op)
    ]
    function, arguments = module[name], [*(share(region.tensor) for region in buffers.regions), *values]

    def launch() -> None:
        try:
            function(*arguments)
        except NotImplementedError as error:
            raise Unsupported(str(error)) from None

    return Built(launch, f"__tvm_ffi_{name}")


def _values(params: Params, name: str, op: str) -> list[Any]:
    """A list becomes an argument for each element."""
    if name not in type(params).model_fields:
        raise ValueError(f"{op}_params: {unknown('parameter', name, type(params).model_fields, op)}")
    value = params.model_dump(mode="json").get(name, getattr(params, name))
    return value if isinstance(value, list) else [value]


@functools.cache
def _module(path: str) -> Any:
    tvm_ffi.register_error("NotImplementedError", NotImplementedError)
    try:
        if b"TVMBackend" in Path(path).read_bytes():
            _load_tvm_runtime()
        ctypes.CDLL(path)  # binds every symbol now, so that a missing one is named here
        return tvm_ffi.get_global_func("ffi.Module.load_from_file.so")(path, "so")
    except (OSError, RuntimeError) as error:
        raise Broken(f"can't load {path}: {error}") from None


def _load_tvm_runtime() -> None:
    """A library that TVM exported allocates and starts threads through it."""
    if not importlib.util.find_spec("tvm"):
        raise OSError("it calls TVM's runtime, and TVM isn't installed")
    importlib.import_module("tvm")
