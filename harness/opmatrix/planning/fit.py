"""Finds the CPU for a case: the host's own, or else one that QEMU plays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from opmatrix.machine.host import Emulator, Host
from opmatrix.machine.needs import lacking, listed
from opmatrix.machine.target import Resolved

Fit = Callable[[Resolved, frozenset[str]], Resolved]
"""From a target and the features that a case requires beyond it, to the target as it would run."""


@dataclass(frozen=True)
class Fitter:
    host: Host
    emulators: Callable[[str], Sequence[Emulator] | str] | None
    """Those of an architecture, or why there are none. `None` unless the user asks for emulation."""
    option: str
    """How to ask."""

    def fit(self, resolved: Resolved, requires: frozenset[str]) -> Resolved:
        cause = resolved.unavailable or lacking(requires, self.host)
        if not (cause and resolved.portable and self.host.os == "linux"):
            return replace(resolved, unavailable=cause)
        if self.emulators is None:
            # For x86, QEMU has little that a real CPU lacks.
            helps = self.option and (resolved.arch == "aarch64" or resolved.arch != self.host.arch)
            return replace(resolved, unavailable=f"{cause}, or add {self.option}" if helps else cause)
        if isinstance(emulators := self.emulators(resolved.arch), str):
            return replace(resolved, unavailable=f"{cause.partition(';')[0]}, and it {emulators}")
        needs = resolved.needs | requires
        for emulator in emulators:
            if needs <= emulator.features:
                backend = "emulated" if resolved.backend == "llvm" else resolved.backend
                return replace(resolved, backend=backend, unavailable="", emulator=emulator.command)
        best = emulators[-1]
        absent = f"needs {listed(needs - best.features)}, which {' '.join(best.command)} lacks too"
        return replace(
            resolved, unavailable=f"{absent}; use a machine that can run it, or another QEMU or model"
        )


def best_fit(fit: Fit, resolved: Resolved, alternatives: Iterable[frozenset[str]]) -> Resolved:
    """A case that several suites declare runs if the requirements of any of them are met."""
    fits = (fit(resolved, each) for each in alternatives)
    return min(fits, key=lambda each: (len(each.unavailable), bool(each.emulator)))


def anywhere(fit: Fit) -> Fit:
    """For kernels that will run on another machine, whose CPU isn't known."""
    return lambda resolved, requires: (
        replace(resolved, unavailable="") if resolved.portable else fit(resolved, requires)
    )
