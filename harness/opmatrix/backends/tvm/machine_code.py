"""Compiles a PrimFunc for any machine, to be read and not run. It needs no linker for that machine."""

import hashlib
from typing import Any

from opmatrix.api.code import MachineCode
from opmatrix.api.session import Source
from opmatrix.backends.tvm import nvcc, object_file
from opmatrix.backends.tvm.opencl import lowered
from opmatrix.backends.tvm.reuse import kernels, nvcc_runs


def read(source: Source, digest: bool, assembly: bool) -> MachineCode:
    """Each of the two takes a pass of LLVM's code generator, so a CPU's code gives only what is asked for."""
    kind = source.resolved.target.kind
    # A GPU's kernels don't hold their grids or their order: the host's code does.
    if kind == "opencl":
        program = lowered(source)
        return MachineCode(_hashed(program.text, program.host))
    if kind == "cuda":
        return nvcc_runs.compiled(source, "CUDA digest", _read_cuda)
    form = f"machine code, {digest=}, {assembly=}"
    return kernels.compiled(source, form, lambda each: _read_cpu(each, form, digest, assembly))


def _read_cuda(source: Source) -> MachineCode:
    executable, _, cubin = nvcc.compile_kernel(source, "cubin")
    return MachineCode(_hashed(cubin, _object_digest(executable)))


def _read_cpu(source: Source, form: str, digest: bool, assembly: bool) -> MachineCode:
    from opmatrix.backends.tvm import tir

    module = (executable := tir.compile_for_cpu(source)[0]).mod
    if len(module.imports):
        raise ValueError("part of this kernel is in an imported module, whose code opmatrix can't read")

    def generate() -> MachineCode:
        text = str(module.inspect_source("asm")) if assembly else ""
        return MachineCode(_object_digest(executable) if digest else "", text)

    return kernels.translated(source, form, lambda: tir.llvm_ir(executable), generate)


def _object_digest(executable: Any) -> str:
    from opmatrix.backends.tvm import tir

    return object_file.digest(tir.object_code(executable))


def _hashed(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
