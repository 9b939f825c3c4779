"""Checks the names in one of TVM's targets, and says what it means on a host. Nothing falls back silently."""

import re
from dataclasses import replace

from opmatrix import InputError, Resolved, Site, Target
from opmatrix.backends.tvm.targets import spelling
from opmatrix.backends.tvm.targets.cpu import resolve_llvm
from opmatrix.backends.tvm.targets.gpu import resolve_gpu
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.toolkit import unknown

NO_TVM = "TVM isn't installed; run 'pip install apache-tvm', or put your build on PYTHONPATH"
_TYPES = {"int": (r"\d{1,9}", "a whole number"), "bool": ("true", "true or false")}
# TVM takes any value for these, and then ignores a bad one or fails on every case.
_VALUES = {
    "opt-level": ("[0-3]", "0, 1, 2 or 3"),
    "jit": ("orcjit|mcjit", "orcjit or mcjit"),
    "mfloat-abi": ("soft|hard", "soft or hard"),
    "arch": (r"sm_\d{2,3}[af]?", "a name such as sm_80"),
}
_NOT_FOR_USERS = {"kind", "tag", "from_device", "target_device_type"}
_TARGET_OF_LIBRARY = {"mkl": "mkl", "cblas": "mkl", "dnnl": "onednn", "mkldnn": "onednn", "onednn": "onednn"}


def resolve_target(target: Target, site: Site, toolchain: Toolchain) -> Resolved:
    target, host = untagged(target, toolchain), site.host
    if toolchain.installed:
        _check_options(target, toolchain)
    if target.kind not in spelling.RUN_KINDS:
        remedy = f"@opmatrix.kernel(op, 'my-{target.kind}') can wrap your own"
        return Resolved(target, host.arch, unavailable=f"opmatrix has no {target.kind} backend; {remedy}")
    if not toolchain.installed:
        return Resolved(target, host.arch, unavailable=NO_TVM)
    description = toolchain.description
    if not description.llvm:
        return Resolved(target, host.arch, unavailable="this TVM has no LLVM; build it with USE_LLVM")
    if target.kind == "llvm":
        resolved = resolve_llvm(target, host, toolchain)
    else:
        resolved = resolve_gpu(target, host, site.assumed or description.cuda_runtime)
    if target.words("libs"):
        resolved = replace(resolved, unavailable=_uncalled_libraries(target), portable=False)
    # Only a project's own CUDA schedule needs nothing from 0.27.
    if not (
        description.gpu_api or target.kind == "llvm" or (target.kind == "cuda" and target.text("kernel"))
    ):
        found = f"TVM {description.tvm} is too old for opmatrix's {target.kind} support"
        resolved = replace(resolved, unavailable=f"{found}; use 0.27 or later")
    return replace(
        resolved, worker=target.kind, unavailable=resolved.unavailable if "tvm" in host.libraries else NO_TVM
    )


def untagged(target: Target, toolchain: Toolchain) -> Target:
    """Replace a tag, such as `nvidia/nvidia-a100`, by the target that it stands for."""
    if target.kind in spelling.KINDS:
        return target
    tags = toolchain.description.tags if toolchain.installed else []
    if target.kind not in tags:
        raise InputError(unknown("target", target.kind, tags or spelling.RUN_KINDS))
    return spelling.read(toolchain.tag(target.kind)).updated(**dict(target.options))


def _check_options(target: Target, toolchain: Toolchain) -> None:
    if (types := toolchain.description.options.get(target.kind)) is None:
        return
    if target.kind == "cuda":
        types = types | {"fast-math": "bool"}  # this one is opmatrix's own, for nvcc
    valid = {*types, "kernel"} - _NOT_FOR_USERS - ({"host"} if target.kind == "llvm" else set())
    for name in (name for name, _ in target.options if name not in valid):
        raise InputError(unknown("option", name, valid, target.kind))
    for name, _ in target.options:
        pattern, expected = _VALUES.get(name) or _TYPES.get(types.get(name, ""), (r"(?s).*", ""))
        if not re.fullmatch(pattern, target.text(name), re.ASCII):
            raise InputError(f"-{name} takes {expected}, not {target.text(name)!r}")


def _uncalled_libraries(target: Target) -> str:
    """Say why a target with `-libs` is unavailable: TVM accepts it, but gives the same code as without it."""
    own = dict.fromkeys(
        _TARGET_OF_LIBRARY[each] for each in target.words("libs") if each in _TARGET_OF_LIBRARY
    )
    remedy = f"use the target {' and '.join(own)}" if own else "drop -libs"
    return f"opmatrix's TVM kernels don't call {target.text('libs')}, so none of it would run; {remedy}"
