"""Checks a target's names and says what it means on a host. Nothing falls back silently."""

import importlib.util
import re
from collections.abc import Collection, Set
from dataclasses import dataclass, replace

from opmatrix.backends import libraries
from opmatrix.backends.tvm.targets.cpu import resolve_llvm
from opmatrix.backends.tvm.targets.gpu import resolve_gpu
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.host import Host
from opmatrix.machine.needs import machine_of, wrong_machine
from opmatrix.machine.spelling import GPU_KINDS, LIBRARY_KINDS, TVM_KINDS, parse_target
from opmatrix.machine.target import Resolved, Target

NO_TVM = "TVM isn't installed; run 'pip install apache-tvm', or put your build on PYTHONPATH"
NO_TVM_FFI = "it needs TVM-FFI; run 'pip install apache-tvm-ffi'"
_TYPES = {"int": (r"\d{1,9}", "a whole number"), "bool": ("true", "true or false")}
# TVM takes any value for these, and then ignores a bad one or fails on every case.
_VALUES = {
    "opt-level": ("[0-3]", "0, 1, 2 or 3"),
    "jit": ("orcjit|mcjit", "orcjit or mcjit"),
    "mfloat-abi": ("soft|hard", "soft or hard"),
    "arch": (r"sm_\d{2,3}[af]?", "a name such as sm_80"),
}
_NOT_FOR_USERS = {"kind", "tag", "from_device", "target_device_type"}


@dataclass(frozen=True)
class Resolver:
    host: Host
    toolchain: Toolchain
    python_targets: Set[str] = frozenset()
    """The targets that `@opmatrix.kernel` has defined."""
    tvm_kernels: Set[str] = frozenset()
    """The names that `@opmatrix.tvm_kernel` has defined."""
    assumed: bool = False
    """The host is a CI job's, which has the files and runtimes that this machine may lack."""

    def resolve(self, target: Target) -> Resolved:
        if target.kind in TVM_KINDS:
            return self._tvm(target)
        # A project's Python kernel may have a library's name, and is then what that name alone means.
        own_options = libraries.OPTIONS.get(target.kind, ())
        if target.kind in self.python_targets and not any(map(target.text, own_options)):
            return self._python(target)
        if target.kind in LIBRARY_KINDS:
            _refuse_other_options(target, [*own_options, "mtriple"])
            resolved = libraries.resolve_library(target, self.host, self.assumed)
            if target.kind == "library" and not (self.assumed or importlib.util.find_spec("tvm_ffi")):
                return replace(resolved, unavailable=resolved.unavailable or NO_TVM_FFI)
            return resolved
        valid = ["llvm", *GPU_KINDS, *LIBRARY_KINDS, *self.python_targets]
        if "/" in target.kind and self.toolchain.installed:
            valid = self.toolchain.description.tags
            if target.kind in valid:
                return self.resolve(
                    parse_target(self.toolchain.tag(target.kind)).updated(**dict(target.options))
                )
        raise InputError(unknown("target", target.kind, valid))

    def _python(self, target: Target) -> Resolved:
        """A Python kernel runs as the host's own code. Its `-mtriple` says which host that must be."""
        _refuse_other_options(target, ["mtriple"])
        triple = machine_of(target, self.host)
        resolved = target.updated(mtriple=str(triple))
        return Resolved(
            resolved,
            triple.arch,
            backend="python",
            kernel=target.kind,
            identity=str(resolved),
            unavailable=wrong_machine(triple, self.host),
        )

    def _tvm(self, target: Target) -> Resolved:
        if (kernel := target.text("kernel")) and kernel not in self.tvm_kernels:
            raise InputError(unknown("TVM kernel", kernel, self.tvm_kernels))
        if self.toolchain.installed:
            self._check_options(target)
        if target.kind not in {"llvm", *GPU_KINDS}:
            remedy = f"@opmatrix.kernel(op, 'my-{target.kind}') can wrap your own"
            cause = f"opmatrix has no {target.kind} backend; {remedy}"
            return Resolved(target, self.host.arch, unavailable=cause)
        if not self.toolchain.installed:
            return Resolved(target, self.host.arch, target.kind, kernel, unavailable=NO_TVM)
        if not self.toolchain.description.llvm:
            no_llvm = "this TVM has no LLVM; build it with USE_LLVM"
            return Resolved(target, self.host.arch, target.kind, kernel, unavailable=no_llvm)
        if target.kind == "llvm":
            resolved = resolve_llvm(target, self.host, self.toolchain)
        else:
            resolved = resolve_gpu(target, self.host, self.assumed or self.toolchain.description.cuda_runtime)
            # Only a project's own CUDA schedule needs nothing from 0.27.
            if not (self.toolchain.description.gpu_api or (target.kind == "cuda" and kernel)):
                found = (
                    f"TVM {self.toolchain.description.tvm} is too old for opmatrix's {target.kind} support"
                )
                resolved = replace(resolved, unavailable=f"{found}; use 0.27 or later")
        return resolved if "tvm" in self.host.libraries else replace(resolved, unavailable=NO_TVM)

    def _check_options(self, target: Target) -> None:
        options = self.toolchain.description.options.get(target.kind)
        if options is None:
            return
        options = options | (
            {"fast-math": "bool"} if target.kind == "cuda" else {}
        )  # ours: it is nvcc's flag
        valid = (
            (options.keys() | {"kernel"}) - _NOT_FOR_USERS - ({"host"} if target.kind == "llvm" else set())
        )
        _refuse_other_options(target, valid)
        for name, _ in target.options:
            pattern, expected = _VALUES.get(name) or _TYPES.get(options.get(name, ""), (r"(?s).*", ""))
            if not re.fullmatch(pattern, target.text(name), re.ASCII):
                raise InputError(f"-{name} takes {expected}, not {target.text(name)!r}")


def _refuse_other_options(target: Target, valid: Collection[str]) -> None:
    for name, _ in target.options:
        if name not in valid:
            raise InputError(unknown("option", name, valid, target.kind))
