"""Finds the CPU that runs a case: the host's, an emulated one, or that of a bundle's future host."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from opmatrix.api.abilities import Bundles, Emulates
from opmatrix.base.errors import Location, located
from opmatrix.machine.host import Emulator, Host
from opmatrix.machine.needs import lacking, listed
from opmatrix.machine.target import Resolved
from opmatrix.planning.backends import Backends
from opmatrix.planning.request import Request
from opmatrix.planning.select import Fit

_Ask = Callable[[Emulates, str], Sequence[Emulator] | str]
"""Gets a backend's emulators for an architecture, or the reason why it has none."""


def fit_for(backends: Backends, host: Host, request: Request) -> Fit:
    """Fits cases to a host, with this machine's emulators if the request asks for them."""
    option, model = f"{request.option_prefix}emulate", request.emulated_cpu
    with located(Location(f"{option}-cpu")):
        for each in backends:
            if model and isinstance(each, Emulates):
                each.check_model(model)
    ask: _Ask | None = (lambda it, arch: it.emulators(arch, model)) if request.emulate or model else None
    fit = fit_to_host(backends, host, ask, "" if request.packing else option)

    def for_a_bundle(resolved: Resolved, requires: frozenset[str]) -> Resolved:
        backend = backends[resolved.backend]
        if not isinstance(backend, Bundles):
            return replace(resolved, unavailable=f"a bundle can't hold the kernels of {backend.title}")
        if resolved.portable and request.targets:  # the machine that runs the bundle may have any CPU
            return replace(resolved, unavailable="")
        return fit(
            replace(resolved, unavailable=backend.why_not_packed(resolved) or resolved.unavailable), requires
        )

    return for_a_bundle if request.packing else fit


def fit_to_host(backends: Backends, host: Host, ask: _Ask | None, option: str = "") -> Fit:
    """Fits cases to a host. Nothing is emulated without `ask`, and messages then suggest the `option`."""

    @functools.cache
    def emulators_for(name: str, arch: str) -> Sequence[Emulator] | str:
        it = backends[name]
        return ask(it, arch) if ask and isinstance(it, Emulates) else f"can't be emulated by {it.title}"

    @functools.cache
    def fit(resolved: Resolved, requires: frozenset[str]) -> Resolved:
        cause = resolved.unavailable or lacking(requires, host)
        if not (cause and resolved.portable and host.os == "linux"):
            return replace(resolved, unavailable=cause)
        if ask is None:
            # For x86, QEMU has little that a real CPU lacks.
            helps = option and (resolved.arch == "aarch64" or resolved.arch != host.arch)
            return replace(resolved, unavailable=f"{cause}, or add {option}" if helps else cause)
        if isinstance(emulators := emulators_for(resolved.backend, resolved.arch), str):
            return replace(resolved, unavailable=f"{cause.partition(';')[0]}, and it {emulators}")
        needs = resolved.needs | requires
        for emulator in emulators:
            if needs <= emulator.features:
                return replace(resolved, unavailable="", emulator=emulator.command, cost=emulator.cost)
        best, remedy = emulators[-1], "use a machine that can run it, or another QEMU or model"
        absent = f"needs {listed(needs - best.features)}, which {' '.join(best.command)} lacks too"
        return replace(resolved, unavailable=f"{absent}; {remedy}")

    return fit
