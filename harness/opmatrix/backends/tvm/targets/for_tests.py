"""What a target means to a hand-written test, which runs it through TVM in pytest's own process."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from opmatrix.backends.tvm.targets.gpu import first_gpu, no_gpu_for, old_driver
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError
from opmatrix.machine.host import TVM_CUDART, Host
from opmatrix.machine.spelling import parse_target
from opmatrix.machine.target import Resolved, Target, Value
from opmatrix.planning.marked.uses import only_for_matrices
from opmatrix.planning.resolve import NO_TVM, Resolver


@dataclass(frozen=True)
class InProcess:
    host: Host
    toolchain: Toolchain
    absent: Callable[[Target], str]
    """Why TVM lacks a target's device or libraries, if it does."""

    def meaning(self, target: Target) -> Resolved:
        """Checks the names and resolves them. It is cheap, because it looks for no device."""
        if problem := only_for_matrices(target):
            raise InputError(problem)
        if not self.toolchain.installed:
            return Resolved(target, self.host.arch, unavailable=NO_TVM)
        if target.kind in self.toolchain.description.tags:
            target = parse_target(self.toolchain.tag(target.kind)).updated(**dict(target.options))
        device = target.text("from_device")
        if device and not (device.isdecimal() and "from_device" in self._types(target)):
            raise InputError(f"{target.kind} can't take -from_device={device}")
        # Our backends refuse these two, and TVM takes them.
        kept: dict[str, Value] = {"libs": target.words("libs"), "from_device": device}
        resolved = Resolver(self.host, self.toolchain).resolve(target.updated(libs=(), from_device=""))
        if target.kind != "llvm":
            resolved = self._without_our_backend(target, resolved.target.updated(host=""))
        final = resolved.target.updated(**kept)
        return replace(resolved, target=final, identity=resolved.identity and f"{resolved.identity} {kept}")

    def resolve(self, target: Target) -> Resolved:
        resolved = self.meaning(target)
        return replace(resolved, unavailable=resolved.unavailable or self.absent(resolved.target))

    def text(self, resolved: Resolved) -> str:
        """As `tvm.target.Target` reads it."""
        return json.dumps(resolved.target.config(self._types(resolved.target)))

    def _types(self, target: Target) -> dict[str, str]:
        return self.toolchain.description.options.get(target.kind, {}) if self.toolchain.installed else {}

    def _without_our_backend(self, declared: Target, target: Target) -> Resolved:
        cause = ""
        if target.kind == "cuda" and (gpu := first_gpu(self.host)):
            # The test chooses its own compiler, so what nvcc knows doesn't count.
            target = target.updated(arch=(arch := declared.text("arch") or gpu.arch))
            runtime = self.host.libraries.get(TVM_CUDART, "")
            cause = no_gpu_for(arch, self.host, "") or old_driver(arch, self.host, runtime, nvcc="")
        elif target.kind == "cuda":  # TVM may yet find a GPU that nvidia-smi doesn't, and knows its arch
            target = target.updated(arch=declared.text("arch"))
        machine = f" on {self.host.arch} {self.host.os}" if target.kind == "c" else ""
        return Resolved(target, self.host.arch, identity=f"{target}{machine}", unavailable=cause)
