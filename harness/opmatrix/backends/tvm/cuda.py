"""Compiles a PrimFunc with TVM and CUDA's compiler, and runs it if the host has the GPU for it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from opmatrix import Broken, Built, Source
from opmatrix.backends.tvm import cuda_device, nvcc, nvrtc
from opmatrix.backends.tvm.compiling import CompilingSession, digest_of, object_digest
from opmatrix.backends.tvm.reuse import kernels, nvcc_runs
from opmatrix.backends.tvm.reuse.facts import tvm_facts
from opmatrix.toolkit import Code, MachineCode


class CudaSession(CompilingSession):
    def libraries(self) -> Mapping[str, str]:
        versions = {**super().libraries(), "nvcc": nvcc.version()}
        if library := nvrtc.find():
            versions["compile-only nvrtc" if library.newer else "nvrtc"] = library.version
        if self.resolved.compile_only:
            return versions
        kernels.import_compiler()  # TVM can't be imported once a cached kernel has set the callback
        return versions | cuda_device.load(_runtime_files())

    def build(self, source: Source) -> Built:
        if self.resolved.compile_only:
            nvcc_runs.compiled(source, "cubin", _cubin)
            return Built(None, f"a cubin for {self.resolved.target.text('arch')}")
        return cuda_device.build(self.export(source), source.buffers)

    def export(self, source: Source) -> Code:
        return nvcc_runs.compiled(source, "CUDA library", _library)

    def runtime(self) -> Mapping[str, bytes]:
        return {path.name: path.read_bytes() for path in _runtime_files()}

    def machine_code(self, source: Source, digest: bool, assembly: bool) -> MachineCode:
        return nvcc_runs.compiled(source, "CUDA digest", _digest)


def _cubin(source: Source) -> bytes:
    return nvcc.compile_kernel(source, "cubin", host_used=False)[2]


def _digest(source: Source) -> MachineCode:
    """Hash the cubin together with the host's code, which holds the kernels' grids and their order."""
    executable, _, cubin = nvcc.compile_kernel(source, "cubin")
    return MachineCode(digest_of(cubin, object_digest(executable)))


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
