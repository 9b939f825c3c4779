"""Calls oneDNN's C functions, checks their statuses, and destroys its objects when they are unused."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from typing import Any

from opmatrix import Broken
from opmatrix.toolkit import bind

CPU = 1
_IN_ORDER = 1
_UNIMPLEMENTED = 3
_STATUSES = (
    "success",
    "out of memory",
    "invalid arguments",
    "unimplemented",
    "last implementation reached",
    "runtime error",
    "not required",
    "invalid graph",
    "invalid graph op",
    "invalid shape",
    "invalid data type",
)


class Unimplemented(Exception):
    """oneDNN's "unimplemented". It becomes `Unsupported` only while a primitive or a graph is made."""


class Handle:
    """Owns one of oneDNN's objects, and destroys it when the last reference to the handle goes."""

    def __init__(self, address: int | None, destroy: Callable[[c_void_p], object]) -> None:
        self._as_parameter_ = c_void_p(address)
        self.address = address
        weakref.finalize(self, destroy, self._as_parameter_).atexit = False


class Runtime:
    """A loaded library, with its CPU engine and stream."""

    def __init__(self, dll: ctypes.CDLL, version: str) -> None:
        self.dll, self.version = dll, version
        self.engine = self.create("engine", "engine_create", CPU, c_size_t(0))
        self.stream = self.create("stream", "stream_create", self.engine, _IN_ORDER)

    def call(self, name: str, *arguments: object) -> None:
        """Call `dnnl_NAME`. A Python int is passed as a C int or enum, and a Python float as a C float."""
        typed = [c_float(each) if isinstance(each, float) else each for each in arguments]
        if status := self.function(name)(*typed):
            text = _STATUSES[status] if 0 < status < len(_STATUSES) else f"status {status}"
            raise (Unimplemented if status == _UNIMPLEMENTED else RuntimeError)(f"dnnl_{name}: {text}")

    def function(self, name: str, result: Any = c_int) -> Any:
        return bind(self.dll, f"dnnl_{name}", None, result)

    def create(self, kind: str, name: str, *arguments: object) -> Handle:
        """Call a function whose first argument receives an object that `dnnl_KIND_destroy` frees."""
        address = c_void_p()
        self.call(name, byref(address), *arguments)
        return self.own(kind, address.value)

    def own(self, kind: str, address: int | None) -> Handle:
        return Handle(address, self.function(f"{kind}_destroy"))

    def wait(self) -> None:
        self.call("stream_wait", self.stream)

    def empty_caches(self) -> None:
        """Empty oneDNN's caches, which would otherwise keep the code of a thousand finished cases."""
        self._empty("{}_primitive_cache_capacity")
        with suppress(Broken):  # a build without the Graph API can still run the primitives
            self._empty("graph_{}_compiled_partition_cache_capacity")

    def _empty(self, template: str) -> None:
        capacity = c_int()
        self.call(template.format("get"), byref(capacity))
        self.call(template.format("set"), 0)
        self.call(template.format("set"), capacity)


def dims(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    """Convert extents or strides to a `dnnl_dims_t`."""
    return (ctypes.c_int64 * 12)(*values)
