"""Finds the CPU for a case: the host's own, or else an emulated one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from opmatrix.machine.host import Emulator, Host
from opmatrix.machine.needs import lacking, listed
from opmatrix.machine.target import Resolved

Fit = Callable[[Resolved, frozenset[str]], Resolved]
"""Takes a target and the further CPU features that a case requires, and gives the target as it would run."""


@dataclass(frozen=True)
class EmulatorChooser:
    host: Host
    emulators: Callable[[str, str], Sequence[Emulator] | str] | None
    """Gives a backend's emulators for an architecture, or why it has none. `None` turns emulation off."""
    option: str
    """The option that turns emulation on, for messages."""

    def fit(self, resolved: Resolved, requires: frozenset[str]) -> Resolved:
        cause = resolved.unavailable or lacking(requires, self.host)
        if not (cause and resolved.portable and self.host.os == "linux"):
            return replace(resolved, unavailable=cause)
        if self.emulators is None:
            # For x86, QEMU has little that a real CPU lacks.
            helps = self.option and (resolved.arch == "aarch64" or resolved.arch != self.host.arch)
            return replace(resolved, unavailable=f"{cause}, or add {self.option}" if helps else cause)
        if isinstance(emulators := self.emulators(resolved.backend, resolved.arch), str):
            return replace(resolved, unavailable=f"{cause.partition(';')[0]}, and it {emulators}")
        needs = resolved.needs | requires
        for emulator in emulators:
            if needs <= emulator.features:
                return replace(resolved, unavailable="", emulator=emulator.command, cost=emulator.cost)
        best = emulators[-1]
        absent = f"needs {listed(needs - best.features)}, which {' '.join(best.command)} lacks too"
        return replace(
            resolved, unavailable=f"{absent}; use a machine that can run it, or another QEMU or model"
        )


def best_fit(fit: Fit, resolved: Resolved, alternatives: Iterable[frozenset[str]]) -> Resolved:
    """A case that several suites declare runs if the requirements of any of them are met."""
    fits = (fit(resolved, each) for each in alternatives)
    return min(fits, key=lambda each: (len(each.unavailable), bool(each.emulator)))
