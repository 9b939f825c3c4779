"""Asks the backends for their emulators, and for what a bundle can hold."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from opmatrix.api.abilities import Bundles, Emulates
from opmatrix.base.errors import Location, located
from opmatrix.machine.host import Emulator, Host
from opmatrix.machine.target import Resolved
from opmatrix.planning.backends import Backends
from opmatrix.planning.fit import EmulatorChooser, Fit
from opmatrix.planning.request import Request


def fit_for(backends: Backends, host: Host, request: Request) -> Fit:
    """Fit cases to a host, with this machine's emulators if the request asks for them."""
    option, model = f"{request.option_prefix}emulate", request.emulated_cpu
    with located(Location(f"{option}-cpu")):
        for each in backends:
            if model and isinstance(each, Emulates):
                each.check_model(model)
    emulators = _asking(backends, lambda backend, arch: backend.emulators(arch, model))
    chooser = EmulatorChooser(
        host, emulators if request.emulate or model else None, option * (not request.packing)
    )

    def for_a_bundle(resolved: Resolved, requires: frozenset[str]) -> Resolved:
        backend = backends[resolved.backend]
        if not isinstance(backend, Bundles):
            return replace(resolved, unavailable=f"a bundle can't hold the kernels of {backend.title}")
        if resolved.portable and request.targets:  # the machine that runs the bundle may have any CPU
            return replace(resolved, unavailable="")
        return chooser.fit(
            replace(resolved, unavailable=backend.why_not_packed(resolved) or resolved.unavailable), requires
        )

    return functools.cache(for_a_bundle if request.packing else chooser.fit)


def fit_for_job(backends: Backends, host: Host, emulate: bool) -> Fit:
    """Fit cases to the host that a job promises."""
    emulators = _asking(backends, lambda backend, arch: backend.assumed_emulators(arch))
    return functools.cache(EmulatorChooser(host, emulators if emulate else None, "").fit)


def _asking(
    backends: Backends, ask: Callable[[Emulates, str], Sequence[Emulator] | str]
) -> Callable[[str, str], Sequence[Emulator] | str]:
    def emulators(name: str, arch: str) -> Sequence[Emulator] | str:
        backend = backends[name]
        return (
            ask(backend, arch) if isinstance(backend, Emulates) else f"can't be emulated by {backend.title}"
        )

    return functools.cache(emulators)
