"""Builds the messages that say why a host can't run a target, each with its remedy."""

from collections.abc import Set

from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.cpus import ARCHS, FEATURES
from opmatrix.machine.host import Host
from opmatrix.machine.target import Target
from opmatrix.machine.triple import Triple, parse_triple


def machine_of(target: Target, host: Host) -> Triple:
    """Return the kind of machine that a target's `-mtriple` names, or else that of the host."""
    triple = parse_triple(target.text("mtriple") or host.arch)
    if triple.arch not in {*ARCHS, host.arch}:
        raise InputError(unknown("architecture", triple.machine, ARCHS))
    return Triple(triple.arch, triple.os or host.os)


def with_article(arch: str) -> str:
    """Return an architecture's name as a sentence needs it, such as "an x86_64" or "a riscv64"."""
    return f"{'an' if arch[0] in 'aisx' else 'a'} {arch}"


def wrong_machine(triple: Triple, host: Host) -> str:
    """Say why the host's architecture or system doesn't match the triple, or return "" if both match."""
    if triple.arch != host.arch:
        wanted = with_article(triple.arch)
        return f"needs {wanted} CPU and this one is {host.arch}; use {wanted} machine"
    if triple.os != host.os:
        return f"is built for {triple.os} and this host runs {host.os}; run it there, or change -mtriple"
    return ""


def lacking(needs: Set[str], host: Host) -> str:
    """Say which of these CPU features the host lacks or hides, with the remedy. Return "" if it has all."""
    missing = set(needs) - set(host.features)
    if not missing:
        return ""
    absent, hidden = missing - set(host.hidden), missing & set(host.hidden)
    causes = [
        f"{listed(names)}, which {cause}"
        for names, cause in ((absent, "this CPU lacks"), (hidden, "OPMATRIX_DISABLE_FEATURES hides"))
        if names
    ]
    remedy = (
        f"use a machine that has {'it' if len(missing) == 1 else 'them'}"
        if absent
        else "unset that to run it"
    )
    return f"needs {', and '.join(causes)}; {remedy}"


def listed(names: Set[str]) -> str:
    in_order = (each.name for features in FEATURES.values() for each in features if each.name in names)
    return ", ".join(dict.fromkeys(in_order))
