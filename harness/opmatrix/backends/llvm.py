"""Compiles a PrimFunc with TVM and runs it on this CPU.

The kernel becomes a shared library, which the cache keeps and TVM's runtime alone can run. TVM's JIT
runs it for a target that names one, with no cache, and where no library can be made.
"""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tvm_ffi

from opmatrix.backends.base import Built, Source
from opmatrix.backends.dlpack import share
from opmatrix.backends.reuse import kernels
from opmatrix.backends.reuse.facts import tvm_facts
from opmatrix.backends.reuse.loaded import SCRATCH
from opmatrix.buffers import Buffers
from opmatrix.code import Code
from opmatrix.process.symbols import provider
from opmatrix.targets.target import Resolved

_LEAST_FREE_BYTES = 2**24


class _NoLibrary(Exception):
    """Why a kernel can't run as one."""


def load(resolved: Resolved) -> dict[str, str]:
    return tvm_facts().versions


def build(source: Source, buffers: Buffers) -> Built:
    function = _from_library(source) or _from_jit(source)
    tensors = [share(region.tensor) for region in buffers.regions]
    return Built(lambda: function(*tensors))


def _from_library(source: Source) -> Any:
    if source.resolved.target.text("jit") or not kernels.enabled():
        return None
    try:
        return _opened(kernels.compiled(source, "native library", _library, [_linker()]))
    except _NoLibrary as error:
        if source.reuse:
            source.reuse.found, source.reuse.problem = False, str(error)
        return None


def _from_jit(source: Source) -> Any:
    kernels.import_compiler()
    from opmatrix.backends import tir

    executable, entry = tir.compile_for_cpu(source)
    return executable.jit()[entry]


def _library(source: Source) -> Code:
    from opmatrix.backends import tir

    # LLVM ends the process if it can't finish a file.
    if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
        raise _NoLibrary(f"{tempfile.tempdir} is full")
    executable, entry = tir.compile_for_cpu(source)
    if len(executable.mod.imports):
        raise _NoLibrary("a kernel has imported modules")
    try:
        with tempfile.TemporaryDirectory() as folder:
            executable.mod.write_to_file(f"{folder}/kernel.o", "o")
            # `gcc` would take five times as long. With `-z now`, a missing symbol is an error in loading.
            maths = filter(None, [provider("expf")])
            command = [_linker(), "-shared", "-z", "now", "-o", "kernel.so", "kernel.o", *map(str, maths)]
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
            return Code(entry, {"kernel.so": Path(folder, "kernel.so").read_bytes()})
    except subprocess.CalledProcessError as error:
        raise _NoLibrary(f"ld fails: {' '.join(error.stderr.decode(errors='replace').split())}") from None
    except (OSError, RuntimeError) as error:
        raise _NoLibrary(f"a kernel can't be written to {tempfile.tempdir}: {_cause(error)}") from None


def _opened(code: Code) -> Any:
    """Each library has a path of its own, since the loader takes a path that it knows for the same one."""
    try:
        _load_runtime()
        with tempfile.TemporaryDirectory(prefix=SCRATCH) as folder:
            Path(folder, "kernel.so").write_bytes(code.files["kernel.so"])
            return tvm_ffi.load_module(f"{folder}/kernel.so", keep_module_alive=False)[code.entry]
    except (OSError, RuntimeError) as error:
        raise _NoLibrary(f"a kernel doesn't load from {tempfile.tempdir}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Without the temporary path, so that every case gives the same one."""
    return getattr(error, "strerror", None) or str(error).strip().rpartition("kernel.so: ")[2]


@functools.cache
def _linker() -> str:
    if not (path := shutil.which("ld")):
        raise _NoLibrary("ld isn't installed; Debian has it in binutils")
    return path


@functools.cache
def _load_runtime() -> None:
    ctypes.CDLL(str(tvm_facts().runtime), ctypes.RTLD_GLOBAL)
