"""Compiles a PrimFunc for a CPU that this one isn't, and runs it under QEMU."""

from opmatrix.api.buffers import Buffers
from opmatrix.api.code import Code
from opmatrix.api.session import Built, Source
from opmatrix.backends.tvm.launched import launch_apart
from opmatrix.backends.tvm.launcher.compiler import build_launcher, link_kernel, linker_files
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.backends.tvm.reuse.facts import tvm_facts
from opmatrix.machine.equipment import version_of
from opmatrix.machine.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    return tvm_facts().versions | {name: version_of(name) for name in resolved.emulator[:1]}


def build(source: Source, buffers: Buffers) -> Built:
    return launch_apart(export(source), runtime(source.resolved), source.resolved, buffers)


def export(source: Source) -> Code:
    return kernels.compiled(source, "portable library", _library, linker_files(source.resolved.arch))


def _library(source: Source) -> Code:
    from opmatrix.backends.tvm import tir

    executable, entry = tir.compile_for_cpu(source)
    arch = source.resolved.arch
    linked = kernels.translated(
        source,
        "portable library",
        lambda: tir.llvm_ir(executable),
        lambda: link_kernel(arch, tir.object_code(executable)),
        linker_files(arch),
    )
    return Code(entry, {"kernel.so": linked})


def runtime(resolved: Resolved) -> dict[str, bytes]:
    return {"launcher": build_launcher(resolved.arch)}
