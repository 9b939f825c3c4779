"""Says why this machine can't carry out a plan that was made on another."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from opmatrix.api.abilities import Bundles
from opmatrix.api.backend import Site
from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking
from opmatrix.machine.target import Resolved
from opmatrix.planning.backends import Backends
from opmatrix.planning.bundle.archive import Archive
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.planning.resolve import TargetResolver


def find_shortcomings(plan: Plan, backends: Backends, host: Host) -> list[str]:
    """Lists what this host lacks for the plan's cases. Duplicates count, since a filter may make one run."""
    if (host.os, host.arch) != (plan.host.os, plan.host.arch):
        return [f"it is {host.os} {host.arch}, and the plan is for {plan.host.os} {plan.host.arch}"]
    resolver = TargetResolver(backends, Site(host))
    alike = {
        (each.resolved, each.kernel.requires, each.case.conditions): each
        for each in plan.cases
        if each.status.active or each.status is Outcome.DUPLICATE
    }
    causes = (
        f"{each.case.declared.spelling}: {cause}"
        for each in alike.values()
        if (cause := next(filter(None, _lacks(each, plan.host, resolver)), ""))
    )
    return list(dict.fromkeys(causes))


def _lacks(planned: PlannedCase, planned_for: Host, resolver: TargetResolver) -> Iterator[str]:
    resolved, host = planned.resolved, resolver.site.host
    yield from (f"there is no file at {each}" for each in resolved.files if not os.path.exists(each))  # noqa: PTH110
    compilers = () if resolved.packed else resolver.backends[resolved.backend].compilers
    for name in (*compilers, *resolved.emulator[:1]):
        had, wanted = host.libraries.get(name), planned_for.libraries.get(name)
        if had is None:
            yield f"{name} isn't installed"
        elif name in compilers and had != wanted:  # targets and known failures were chosen by its version
            yield f"its {name} is {had}, and the plan was made with {wanted}"
    if not resolved.emulator:
        needs = resolved.needs | planned.kernel.requires
        yield min((lacking(needs | each.requires, host) for each in planned.case.conditions), key=len)
        here = _resolved_again(resolved, resolver)
        yield here.unavailable or ("" if resolved.compile_only else here.compile_only)


def _resolved_again(resolved: Resolved, resolver: TargetResolver) -> Resolved:
    backend = resolver.backends[resolved.backend]
    if not (resolved.packed and isinstance(backend, Bundles)):
        return resolver.resolve(resolved.target)
    with closing(Archive(resolved.packed.bundle)) as archive:
        return backend.unpack(replace(resolved, unavailable=""), resolver.site.host, archive)
