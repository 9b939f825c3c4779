"""Resolves the targets whose code is compiled already: `mkl`, `onednn` and a user's `library`."""

import platform
import re
from dataclasses import replace

from opmatrix.backends.library.header import NotALibrary, built_for
from opmatrix.backends.onednn.isas import ISAS, MKL_INSTRUCTIONS, best_level, parse_isa
from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.cpus import arch_name
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, machine_of, wrong_machine
from opmatrix.machine.target import Resolved, Target
from opmatrix.machine.triple import Triple

OPTIONS = {"mkl": ("threading", "instructions"), "onednn": ("isa",), "library": ("path",)}

_THREADING = ("intel", "gnu", "sequential")


def resolve_library(target: Target, host: Host, assumed: bool) -> Resolved:
    """`assumed` is whether a file is taken to be there."""
    triple = machine_of(target, host)
    if target.kind == "library":
        resolved = _compiled(target, host, triple, assumed)
    else:
        resolved = {"mkl": _mkl, "onednn": _onednn}[target.kind](target, host)
    final = resolved.target.updated(mtriple=str(triple))
    unavailable = wrong_machine(triple, host) or resolved.unavailable
    return replace(
        resolved,
        target=final,
        arch=triple.arch,
        backend=target.kind,
        identity=str(final),
        unavailable=unavailable,
        mistake="" if unavailable else resolved.mistake,
    )


def limit_mkl(resolved: Resolved, host: Host) -> Resolved:
    """Keep a bare `mkl` to the host's features, where the CPU itself may have more.

    The identity stays, because MKL chooses its own code within the limit. So one job gets the target.
    """
    if resolved.backend != "mkl" or resolved.target.text("instructions"):
        return resolved
    level = best_level(MKL_INSTRUCTIONS, host.features)
    needs = frozenset(MKL_INSTRUCTIONS.get(level, "").split())
    return replace(resolved, target=resolved.target.updated(instructions=level), needs=needs)


def _mkl(target: Target, host: Host) -> Resolved:
    threading = target.text("threading") or _THREADING[0]
    if threading not in _THREADING:
        raise InputError(unknown("threading layer", threading, _THREADING, "mkl"))
    if (level := target.text("instructions")) and level not in MKL_INSTRUCTIONS:
        raise InputError(unknown("instruction set", level, MKL_INSTRUCTIONS, "mkl"))
    needs = frozenset(MKL_INSTRUCTIONS.get(level, "").split())
    cause = lacking(needs, host)
    if host.arch != "x86_64":
        cause = f"MKL needs an x86_64 CPU and this one is {host.arch}; use an x86_64 machine"
    elif "mkl" not in host.libraries:
        cause = "MKL isn't installed; run 'pip install mkl'"
    return Resolved(target.updated(threading=threading), host.arch, needs=needs, unavailable=cause)


def _onednn(target: Target, host: Host) -> Resolved:
    """With no cap it is capped at what the host has, so that hidden features stay hidden from it."""
    isa = target.text("isa") or best_level(ISAS, host.features)
    needs = frozenset(ISAS[parse_isa(isa)].split() if isa else ())
    found = host.libraries.get("onednn", "")
    package = (
        "run 'pip install onednn-cpu-gomp'" if host.arch == "x86_64" else "put a build on LD_LIBRARY_PATH"
    )
    if isa and host.arch != "x86_64":
        cause = f"-isa={isa} needs an x86_64 CPU and this one is {host.arch}; use an x86_64 machine"
    elif not found:
        cause = f"oneDNN 3 isn't installed; {package}"
    elif re.fullmatch(r"libdnnl\.so\.[0-2]", found):
        cause = f"oneDNN 3 isn't installed, only the system's older {found}; {package}"
    else:
        cause = lacking(needs, host)
    return Resolved(target.updated(isa=isa), host.arch, needs=needs, unavailable=cause)


def _compiled(target: Target, host: Host, triple: Triple, assumed: bool) -> Resolved:
    """The path is absolute by now. The file is read only if this kind of machine is to load it."""
    if not (path := target.text("path")):
        raise InputError("a library needs its file, as in 'library -path=build/libmine.so'")
    if assumed or triple != Triple(arch_name(platform.machine()), platform.system().lower()):
        return Resolved(target, host.arch)
    try:
        built = built_for(path, host.arch)
    except NotALibrary as error:
        return Resolved(target, host.arch, mistake=str(error))
    if built == triple:
        return Resolved(target, host.arch)
    cause = f"{path} is built for {built.arch} {built.os}"
    if target.text("mtriple"):
        return Resolved(target, host.arch, mistake=f"{cause}, not for {triple}; correct -path or -mtriple")
    remedy = "use such a machine, or build it for this one"
    return Resolved(target, host.arch, unavailable=f"{cause}, not for {host.arch} {host.os}; {remedy}")
