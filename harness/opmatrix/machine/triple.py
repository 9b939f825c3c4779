"""LLVM target triples, reduced to what decides the code."""

import re
from dataclasses import dataclass

from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.cpus import arch_name

_SYSTEMS = {
    "android": "android",
    "androideabi": "android",
    "linux": "linux",
    "darwin": "darwin",
    "macos": "darwin",
    "macosx": "darwin",
    "ios": "ios",
    "windows": "windows",
    "freebsd": "freebsd",
    "emscripten": "emscripten",
    "wasi": "wasi",
}
_BARE_METAL = {"elf", "eabi", "eabihf"}
_FILLERS = {"", "unknown", "pc", "none", "apple", "macho", "wasm"}


@dataclass(frozen=True)
class Triple:
    """The parts of an LLVM target triple that decide the code. `str()` gives its usual spelling."""

    machine: str
    """The architecture with its version, where that matters: `armv7`."""
    os: str = ""
    """The operating system. It is `none` for bare metal, and empty if the triple leaves it open."""
    environment: str = ""

    @property
    def arch(self) -> str:
        return arch_name(self.machine)

    def __str__(self) -> str:
        if self.os in {"darwin", "ios"}:
            return f"{self.machine}-apple-{self.os}"
        if self.os == "android":
            return f"{self.machine}-linux-{self.environment}"
        environment = self.environment or ("gnu" if self.os == "linux" else "")
        return "-".join(filter(None, (self.machine, self.os, environment)))


def parse_triple(spelling: str) -> Triple:
    """Read a triple, dropping its vendor and version: `arm64-unknown-linux-gnu` is `aarch64-linux-gnu`."""
    machine, *parts = spelling.lower().split("-")
    if not machine:
        raise InputError(f"the triple {spelling!r} names no architecture")
    if arch_name(machine) not in {"arm", "i386"}:
        machine = arch_name(machine)
    names = [re.sub(r"[\d.]+$", "", part) for part in parts]
    for name, system in _SYSTEMS.items():
        if name in names:
            after = [part for part in parts[names.index(name) + 1 :] if part not in _FILLERS]
            return Triple(machine, system, name if system == "android" else "-".join(after))
    if names and names[-1] in _BARE_METAL:
        return Triple(machine, "none", names[-1])
    if strange := [part for part in parts if part not in _FILLERS]:
        raise InputError(unknown("operating system", strange[-2:][0], _SYSTEMS, f"the triple {spelling}"))
    return Triple(machine)
