"""Reads a CPU's name and features from what Linux and macOS report."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass

from opmatrix.machine.cpus import find_feature

_SYS_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA = 158, 0x1023, 18


@dataclass(frozen=True)
class Cpu:
    name: str
    features: frozenset[str]


def from_cpuinfo(arch: str, text: str) -> Cpu:
    """Read the text of `/proc/cpuinfo`. A kernel may run on any core, so every core must have a feature."""
    fields = _fields(text)
    cores = [set(value.split()) for key, value in fields if key in {"flags", "Features"}]
    last = dict(fields)
    name = last.get("model name", "")
    if not name and "CPU part" in last:
        name = f"implementer {last.get('CPU implementer')}, part {last['CPU part']}"
    return Cpu(name, known_features(arch, set.intersection(*cores) if cores else ()))


def from_sysctl(arch: str, text: str) -> Cpu:
    """Read the output of `sysctl hw.optional machdep.cpu`."""
    flags = []
    for key, value in (fields := _fields(text)):
        if key.startswith("machdep.cpu.") and key.endswith("features"):
            flags += value.split()
        elif key.startswith("hw.optional.") and value == "1":
            flags.append(key.rpartition(".")[2].removeprefix("FEAT_"))
    return Cpu(dict(fields).get("machdep.cpu.brand_string", ""), known_features(arch, flags))


def known_features(arch: str, flags: Iterable[str]) -> frozenset[str]:
    """Return opmatrix's names for these CPU flags, in any spelling. Unknown flags are dropped."""
    return frozenset(feature.name for flag in flags if (feature := find_feature(arch, flag)))


def request_amx() -> bool:
    """Ask x86-64 Linux for AMX in this process. Without that permission, a tile instruction is a SIGILL."""
    return bool(ctypes.CDLL(None).syscall(_SYS_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA) == 0)


def _fields(text: str) -> list[tuple[str, str]]:
    parts = (line.partition(":") for line in text.splitlines())
    return [(key.strip(), value.strip()) for key, colon, value in parts if colon]
