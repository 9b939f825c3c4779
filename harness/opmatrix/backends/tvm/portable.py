"""Compiles a PrimFunc for a CPU that need not be this one: to run under QEMU, to pack, or to be read."""

from collections.abc import Mapping

from opmatrix import Built, Source
from opmatrix.backends.tvm.compiling import CompilingSession, object_digest
from opmatrix.backends.tvm.launched import launch_apart
from opmatrix.backends.tvm.launcher.compiler import build_launcher, link_kernel, linker_files
from opmatrix.backends.tvm.reuse import kernels
from opmatrix.toolkit import Code, MachineCode, version_of


class PortableSession(CompilingSession):
    def libraries(self) -> Mapping[str, str]:
        return {**super().libraries(), **{name: version_of(name) for name in self.resolved.emulator[:1]}}

    def build(self, source: Source) -> Built:
        return launch_apart(self.export(source), self.runtime(), source)

    def export(self, source: Source) -> Code:
        return kernels.compiled(source, "portable library", _library, linker_files(self.resolved.arch))

    def runtime(self) -> Mapping[str, bytes]:
        return {"launcher": build_launcher(self.resolved.arch)}

    def machine_code(self, source: Source, digest: bool, assembly: bool) -> MachineCode:
        """Make only what the audit asks for, since the digest and the assembly each take a pass of LLVM."""
        form = f"machine code, {digest=}, {assembly=}"
        return kernels.compiled(source, form, lambda each: _machine_code(each, form, digest, assembly))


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


def _machine_code(source: Source, form: str, digest: bool, assembly: bool) -> MachineCode:
    from opmatrix.backends.tvm import tir

    module = (executable := tir.compile_for_cpu(source)[0]).mod
    if len(module.imports):
        raise ValueError("part of this kernel is in an imported module, whose code opmatrix can't read")

    def generate() -> MachineCode:
        text = str(module.inspect_source("asm")) if assembly else ""
        return MachineCode(object_digest(executable) if digest else "", text)

    return kernels.translated(source, form, lambda: tir.llvm_ir(executable), generate)
