"""Describes `library -path=FILE`."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import opmatrix
from opmatrix import InputError, Resolved, Session, Site, Target
from opmatrix.backends.library.header import NotALibrary, built_for
from opmatrix.toolkit import Packages, Triple, arch_name, parse_triple, withholding


class LibraryOptions(opmatrix.Options):
    path: Path | None = None


@opmatrix.backend("library")
class CompiledLibrary(opmatrix.Backend):
    options = LibraryOptions
    has_own_kernels = True
    packages = MappingProxyType({"tvm_ffi": Packages(("apache-tvm-ffi",), ("apache-tvm",))})
    # TVM-FFI and TVM import PyTorch if they can, which would bring its OpenMP runtime into the worker.
    environment = withholding("torch", "tvm_ffi", "tvm.relax.base_py_module")
    thread_variables = ("OMP_NUM_THREADS", "TVM_NUM_THREADS")

    def resolve(self, target: Target, site: Site) -> Resolved:
        """Resolve the target, and check the library's header if this machine is the kind that loads it."""
        resolved = super().resolve(target, site)
        if not target.text("path"):
            raise InputError("a library needs its file, as in 'library -path=build/libmine.so'")
        if site.assumed or resolved.unavailable:
            return resolved
        triple = parse_triple(resolved.target.text("mtriple"))
        if (triple.arch, triple.os) == (arch_name(platform.machine()), platform.system().lower()):
            resolved = _held_to_its_file(
                resolved, Triple(triple.arch, triple.os), bool(target.text("mtriple"))
            )
        if not (resolved.unavailable or self.find_library("tvm_ffi")):
            return replace(resolved, unavailable="it needs TVM-FFI; run 'pip install apache-tvm-ffi'")
        return resolved

    def trial_targets(self) -> Sequence[Sequence[str]]:
        return []

    def open(self, resolved: Resolved, threads: int) -> Session:
        from opmatrix.backends.library.session import LibrarySession

        return LibrarySession(resolved)


def _held_to_its_file(resolved: Resolved, machine: Triple, has_triple: bool) -> Resolved:
    """Check the library's header against this machine.

    A library for another machine is unavailable. It is a mistake if `-mtriple` names this machine.
    """
    path = resolved.target.text("path")
    try:
        built = built_for(path, machine.arch)
    except NotALibrary as error:
        return replace(resolved, mistake=str(error))
    if built == machine:
        return resolved
    cause = f"{path} is built for {built.arch} {built.os}"
    if has_triple:
        return replace(resolved, mistake=f"{cause}, not for {machine}; correct -path or -mtriple")
    remedy = "use such a machine, or build it for this one"
    return replace(resolved, unavailable=f"{cause}, not for {machine.arch} {machine.os}; {remedy}")
