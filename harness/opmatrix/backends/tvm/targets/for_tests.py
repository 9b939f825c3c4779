"""Resolves a target for a hand-written test, which runs it through TVM in pytest's own process."""

import json
from dataclasses import replace

from opmatrix import Host, InputError, Resolved, Site, Target
from opmatrix.backends.tvm.targets.gpu import no_gpu_for, old_driver
from opmatrix.backends.tvm.targets.resolve import NO_TVM, resolve_target, untagged
from opmatrix.backends.tvm.targets.spelling import as_config
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.backends.tvm.tools import TVM_CUDART


def why_not(target: Target) -> str:
    """Name the option that only a matrix has, if the target has one."""
    if target.text("kernel"):
        return "-kernel chooses a matrix's schedule, and a test has its own; drop it"
    if target.kind == "cuda" and target.text("fast-math"):
        return "-fast-math is a flag for a matrix's nvcc, not an option of TVM's cuda; drop it"
    return ""


def resolve_for_test(target: Target, host: Host, toolchain: Toolchain) -> Resolved:
    if not toolchain.installed:
        return Resolved(target, host.arch, unavailable=NO_TVM)
    target = untagged(target, toolchain)
    device = target.text("from_device")
    if device and not (device.isdecimal() and "from_device" in _types(target, toolchain)):
        raise InputError(f"{target.kind} can't take -from_device={device}")
    # TVM accepts these two options and a matrix doesn't, so they are set aside while the target is resolved.
    kept: dict[str, str | tuple[str, ...]] = {"libs": target.words("libs"), "from_device": device}
    resolved = resolve_target(target.updated(libs=(), from_device=""), Site(host), toolchain)
    if target.kind != "llvm":
        resolved = _on_a_device(target, resolved.target.updated(host=""), host)
    final = resolved.target.updated(**kept)
    return replace(resolved, target=final, identity=resolved.identity and f"{resolved.identity} {kept}")


def as_json(target: Target, toolchain: Toolchain) -> str:
    """Return the target as `tvm.target.Target` reads it."""
    return json.dumps(as_config(target, _types(target, toolchain)))


def _types(target: Target, toolchain: Toolchain) -> dict[str, str]:
    return toolchain.description.options.get(target.kind, {}) if toolchain.installed else {}


def _on_a_device(declared: Target, target: Target, host: Host) -> Resolved:
    """Resolve a target other than `llvm`. The test builds and launches, so nvcc and pyopencl don't matter."""
    cause = ""
    if target.kind == "cuda" and (gpu := host.gpu("cuda")):
        target = target.updated(arch=(arch := declared.text("arch") or gpu.arch))
        runtime = host.libraries.get(TVM_CUDART, "")
        cause = no_gpu_for(arch, host, "") or old_driver(arch, host, runtime, nvcc="")
    elif target.kind == "cuda":  # TVM may yet find a GPU that nvidia-smi doesn't, and knows its arch
        target = target.updated(arch=declared.text("arch"))
    machine = f" on {host.arch} {host.os}" if target.kind == "c" else ""
    return Resolved(target, host.arch, identity=f"{target}{machine}", unavailable=cause)
