"""Compiles a PrimFunc with TVM and nvcc, and runs it if the host has the GPU for it."""

import tempfile
from pathlib import Path

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Code
from opmatrix.api.session import Broken, Built, Source
from opmatrix.backends.tvm import cuda_device, nvcc
from opmatrix.backends.tvm.reuse import kernels, nvcc_runs
from opmatrix.backends.tvm.reuse.facts import tvm_facts
from opmatrix.machine.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    versions = tvm_facts().versions | {"nvcc": nvcc.version()}
    if resolved.compile_only:
        return versions
    kernels.import_compiler()  # later, it would find its callback taken by a cached kernel, and fail
    return versions | cuda_device.load(_runtime_files())


def build(source: Source, buffers: Buffers) -> Built:
    if source.resolved.compile_only:
        nvcc_runs.compiled(source, "cubin", lambda each: nvcc.compile_kernel(each, "cubin")[2])
        return Built(None, f"a cubin for {source.resolved.target.text('arch')}")
    return cuda_device.build(export(source), buffers)


def export(source: Source) -> Code:
    return nvcc_runs.compiled(source, "CUDA library", _library)


def runtime(resolved: Resolved) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in _runtime_files()}


def _library(source: Source) -> Code:
    executable, entry, fatbin = nvcc.compile_kernel(source, "fatbin")
    with tempfile.TemporaryDirectory() as folder:
        executable.export_library(f"{folder}/kernel.so")
        return Code(entry, {"kernel.so": Path(folder, "kernel.so").read_bytes(), "kernel.fatbin": fatbin})


def _runtime_files() -> list[Path]:
    files = [tvm_facts().runtime.with_name(name) for name in cuda_device.RUNTIME]
    if not files[-1].exists():
        raise Broken(f"this TVM has no {files[-1]}; build it with USE_CUDA")
    return files
