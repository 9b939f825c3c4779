"""Asks TVM's runtime for its devices and libraries. This module imports TVM, so only a worker loads it."""

import tvm
import tvm_ffi


def has_codegen(kind: str) -> bool:
    return tvm_ffi.get_global_func(f"target.build.{kind}", allow_missing=True) is not None


def has_device(kind: str) -> bool:
    return bool(tvm.device(tvm.target.Target(kind).get_target_device_type(), 0).exist)


def has_library(name: str) -> bool:
    """Look for a library's registered functions, since `tvm.support.libinfo()` doesn't follow the build."""
    return any(each.startswith(f"tvm.contrib.{name}.") for each in tvm_ffi.registry.list_global_func_names())
