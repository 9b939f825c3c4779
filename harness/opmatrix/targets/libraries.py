"""Resolves the targets whose code is compiled already: `mkl`, `onednn` and a user's `library`."""

import re
from dataclasses import replace
from pathlib import Path

from opmatrix.errors import InputError, unknown
from opmatrix.host.model import Host
from opmatrix.targets.isas import ISAS, parse_isa
from opmatrix.targets.needs import lacking, machine_of, wrong_machine
from opmatrix.targets.target import Resolved, Target

OPTIONS = {"mkl": ("threading",), "onednn": ("isa",), "library": ("path",)}

_THREADING = ("intel", "gnu", "sequential")


def resolve_library(target: Target, host: Host, assumed: bool) -> Resolved:
    """`assumed` is whether a file is taken to be there."""
    triple = machine_of(target, host)
    if target.kind == "library":
        resolved = _compiled(target, host, assumed)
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
    )


def _mkl(target: Target, host: Host) -> Resolved:
    threading = target.text("threading") or _THREADING[0]
    if threading not in _THREADING:
        raise InputError(unknown("threading layer", threading, _THREADING, "mkl"))
    cause = ""
    if host.arch != "x86_64":
        cause = f"MKL needs an x86_64 CPU and this one is {host.arch}; use an x86_64 machine"
    elif "mkl" not in host.libraries:
        cause = "MKL isn't installed; run 'pip install mkl'"
    return Resolved(target.updated(threading=threading), host.arch, unavailable=cause)


def _onednn(target: Target, host: Host) -> Resolved:
    """With no cap it is capped at what the host has, so that hidden features stay hidden from it."""
    usable = [name for name, needs in ISAS.items() if set(needs.split()) <= set(host.features)]
    isa = target.text("isa") or "".join(usable[-1:])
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


def _compiled(target: Target, host: Host, assumed: bool) -> Resolved:
    """Its path is absolute by now."""
    if not (path := target.text("path")):
        raise InputError("a library needs its file, as in 'library -path=build/libmine.so'")
    cause = (
        "" if assumed or Path(path).is_file() else f"there is no file at {path}; build it, or correct -path"
    )
    return Resolved(target, host.arch, unavailable=cause)
