"""Compiles a PrimFunc with TVM and runs it on this CPU.

The kernel becomes a shared library, which the cache keeps and TVM's runtime alone can run. TVM's JIT
runs it instead if the target has `-jit`, if the cache is off, or if no library can be made.
"""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tvm_ffi

from opmatrix import Built, Session, Source
from opmatrix.backends.tvm.compiling import CompilingSession
from opmatrix.backends.tvm.launcher.compiler import OWN_FUNCTIONS
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.facts import tvm_facts
from opmatrix.backends.tvm.scratch import scratch_folder
from opmatrix.toolkit import Code, dlpack_capsule, in_new_thread, provider

_PACKED_CALL = b"TVMFFIEnvModLookupFromImports"
_scratch = functools.cache(scratch_folder)


class _NoLibrary(Exception):
    """The kernel can't run as a shared library. The message says why."""

    def __init__(self, cause: str, compiled: tuple[Any, str] | None = None) -> None:
        super().__init__(cause)
        self.compiled = compiled


class NativeSession(CompilingSession):
    conditions = (*Session.conditions, "threads")
    _function: Any
    """The last case's kernel, which is reused when that case is built again for a condition."""

    def build(self, source: Source) -> Built:
        if not source.condition:
            self._function = None  # unload the previous kernel before its file is removed
            self._function = _function(source)
        function = self._function
        tensors = [tvm_ffi.from_dlpack(dlpack_capsule(region.tensor)) for region in source.buffers.regions]
        if source.threads:  # each calling thread has a pool of its own, which reads TVM_NUM_THREADS once
            return Built(lambda *_: in_new_thread(function, *tensors))
        return Built(lambda *_: function(*tensors))


def _function(source: Source) -> Any:
    compiled = None
    if kernels.enabled() and not source.resolved.target.text("jit"):
        try:
            return _opened(kernels.compiled(source, "native library", _library, [_linker()]))
        except _NoLibrary as error:
            compiled = error.compiled
            if source.reuse:
                source.reuse.found, source.reuse.problem = False, str(error)
    executable, entry = compiled or _compile(source)
    return executable.jit()[entry]


def _compile(source: Source) -> tuple[Any, str]:
    kernels.import_compiler()
    from opmatrix.backends.tvm import tir

    return tir.compile_for_cpu(source)


def _library(source: Source) -> Code:
    from opmatrix.backends.tvm import tir

    executable, entry = compiled = tir.compile_for_cpu(source)
    if len(executable.mod.imports):
        raise _NoLibrary("a kernel has imported modules", compiled)
    linked = kernels.translated(
        source, "native library", lambda: tir.llvm_ir(executable), lambda: _link(compiled), [_linker()]
    )
    return Code(entry, {"kernel.so": linked})


def _link(compiled: tuple[Any, str]) -> bytes:
    from opmatrix.backends.tvm import tir

    # `gcc` would take five times as long. With `-z now`, a missing symbol is an error in loading.
    command = [_linker(), "-shared", OWN_FUNCTIONS, "-z", "now", "-o", "kernel.so", "kernel.o"]
    command += map(str, filter(None, [provider("expf")]))
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.o").write_bytes(tir.object_code(compiled[0]))
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
            return Path(folder, "kernel.so").read_bytes()
    except subprocess.CalledProcessError as error:
        said = " ".join(error.stderr.decode(errors="replace").split())
        raise _NoLibrary(f"ld fails: {said}", compiled) from None
    except OSError as error:
        raise _NoLibrary(f"can't write in {tempfile.tempdir}: {error.strerror}", compiled) from None


def _opened(code: Code) -> Any:
    """Load a kernel's library, and return its function.

    Each library gets a new path, because the loader would return the old code for a path that it knows. The
    file stays until the next kernel is loaded, because a debugger reads it only when the kernel stops.
    """
    if _PACKED_CALL in code.files["kernel.so"]:
        kernels.import_compiler()  # any part of TVM may have registered the function
    try:
        _load_runtime()
        for earlier in _scratch().iterdir():
            shutil.rmtree(earlier)
        path = Path(tempfile.mkdtemp(dir=_scratch()), "kernel.so")
        path.write_bytes(code.files["kernel.so"])
        return tvm_ffi.load_module(str(path), keep_module_alive=False)[code.entry]
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().rpartition("kernel.so: ")[2]
        raise _NoLibrary(f"a kernel doesn't load from {tempfile.tempdir}: {cause}") from None


@functools.cache
def _linker() -> str:
    if not (path := shutil.which("ld")):
        raise _NoLibrary("ld isn't installed; Debian has it in binutils")
    return path


@functools.cache
def _load_runtime() -> None:
    ctypes.CDLL(str(tvm_facts().runtime), ctypes.RTLD_GLOBAL)
