"""Calls the functions that a user's shared library exports by TVM-FFI's C ABI."""

import ctypes
import functools
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tvm_ffi

from opmatrix import Broken, Built, Params, Resolved, Session, Source, Unsupported
from opmatrix.backends.library.exports import PREFIX, Exports
from opmatrix.toolkit import DTYPES, dlpack_capsule, in_new_thread, unknown

_exports = functools.cache(Exports)


class LibrarySession(Session):
    conditions = (*Session.conditions, "threads")

    def __init__(self, resolved: Resolved) -> None:
        if resolved.mistake:
            raise Broken(resolved.mistake)
        self._module, self._uses_tvm = _load(resolved.target.text("path"))

    def libraries(self) -> Mapping[str, str]:
        return {"tvm-ffi": str(tvm_ffi.__version__)}

    def build(self, source: Source) -> Built:
        module, op = self._module, source.op
        name = _kernel_name(module, source)
        values = [it for each in _words(module, f"{op}_params") for it in _values(source.params, each, op)]
        tensors = [
            tvm_ffi.from_dlpack(dlpack_capsule(it.tensor, stated=it.stated)) for it in source.buffers.regions
        ]
        function = module[name]
        if source.threads and self._uses_tvm:  # TVM reads its thread count once in each calling thread
            function = functools.partial(in_new_thread, function)

        def launch(*_: object) -> None:
            try:
                function(*tensors, *values)
            except NotImplementedError as error:
                raise Unsupported(str(error)) from None

        return Built(launch, PREFIX + name, accepts=_words(module, f"{op}_accepts"))


def _words(module: Any, name: str) -> list[str]:
    """Return the words of the text that a function returns, or none if the library doesn't export it."""
    return str(module[name]()).replace(",", " ").split() if module.implements_function(name) else []


def _kernel_name(module: Any, source: Source) -> str:
    """Return the name of the case's function, or raise `Unsupported` if the library lacks it.

    Raise `Broken` if the function is misnamed, or if the library has none of the matrix's operators.
    """
    resolved, op, dtype = source.resolved, source.op, DTYPES[source.params.dtype]
    exports = _exports(path := resolved.target.text("path"))
    for name, its_dtype in ((f"{op}_{dtype.short}", dtype), (op, None)):
        if module.implements_function(name):
            return name
        if mistake := exports.misnamed(op, its_dtype, resolved.operators):
            raise Broken(mistake)
    if mistake := exports.unprefixed(op, dtype):
        raise Broken(mistake)
    if resolved.listed_for and not any(map(exports.has_kernel, resolved.listed_for)):
        found = ", ".join(exports.listed()[:8]) or f"no name that starts with {PREFIX}"
        raise Broken(
            f"{path} has a kernel for no operator that the matrix lists it for, and exports {found}; "
            f"export {PREFIX}{op}, correct -path, or take the target out of the matrix"
        )
    raise Unsupported(f"the library exports neither OP_{dtype.short} nor OP, for {op}")


def _values(params: Params, name: str, op: str) -> list[Any]:
    """Return the arguments that one parameter becomes. A list gives an argument for each element."""
    if name not in type(params).model_fields:
        raise ValueError(f"{op}_params: {unknown('parameter', name, type(params).model_fields, op)}")
    value = params.model_dump(mode="json").get(name, getattr(params, name))
    return value if isinstance(value, list) else [value]


def _load(path: str) -> tuple[Any, bool]:
    """Return the library as a module, and whether it calls TVM's runtime."""
    tvm_ffi.register_error("NotImplementedError", NotImplementedError)
    try:
        if uses_tvm := b"TVMBackend" in Path(path).read_bytes():
            _load_tvm_runtime()
        ctypes.CDLL(path)  # binds every symbol now, so that a missing one is named here
        return tvm_ffi.get_global_func("ffi.Module.load_from_file.so")(path, "so"), uses_tvm
    except (OSError, RuntimeError) as error:
        raise Broken(f"can't load {path}: {error}") from None


def _load_tvm_runtime() -> None:
    """Load TVM's runtime, through which a library that TVM exported allocates memory and starts threads."""
    if not importlib.util.find_spec("tvm"):
        raise OSError("it calls TVM's runtime, and TVM isn't installed")
    importlib.import_module("tvm")
