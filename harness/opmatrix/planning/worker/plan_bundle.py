"""Plans a bundle's cases for this host."""

import functools
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from opmatrix.api.abilities import Bundles
from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY, KernelKey
from opmatrix.api.targets import backend_of_kind, parse_target
from opmatrix.base.errors import InputError, Location, suggestion, unknown
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.target import Cost, Packed, Resolved, Target
from opmatrix.machine.triple import Triple
from opmatrix.matrix import workloads
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Case, Condition, matrix_id
from opmatrix.planning import require
from opmatrix.planning.backends import Backends
from opmatrix.planning.bundle.archive import Archive, runtime_folder
from opmatrix.planning.bundle.manifest import LeftOut, StoredCase, StoredKernel
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.plan import Implementation, Mode, Plan, PlannedCase, activity
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import routed
from opmatrix.planning.select import Fit, best_fit
from opmatrix.planning.shard import take_shard
from opmatrix.planning.worker.emulation import fit_for
from opmatrix.planning.worker.memory import within_memory


def plan_bundle(project: Project, request: Request, backends: Backends) -> Plan:
    """Plans the cases of `request.bundle`. `project` holds the operators that were packed with them."""
    host, path = backends.host(), Path(request.bundle)
    with closing(Archive(path)) as archive:
        manifest = archive.manifest
        if request.mode is Mode.FAST and manifest.mode != Mode.FAST:
            raise InputError("the bundle holds full mode; make one with --fast", Location(str(path)))
        own = {each.operator_module for each in manifest.cases} - {""}
        for module in find_modules(project):
            if module.startswith("opmatrix.ops") or module in own:  # a kernel's file may need a compiler
                load(project, module)
        fit = fit_for(backends, host, request)
        on_host = functools.cache(functools.partial(_on_host, backends, archive))
        planned = [_planned(each, path, on_host, fit) for each in manifest.cases]
        places = [
            (runtime_folder(each.resolved), it.folder) for each in planned if (it := each.resolved.packed)
        ]
        for folder in {each for pair in places for each in pair}:
            archive.files(folder)  # damage is bad input, not a failed case
    given = [require.given_target(each, planned) for each in request.given]
    planned = [
        each for each in _named(planned, request) if not given or any(each.case.id in it.ids for it in given)
    ]
    if not planned:
        raise InputError("the options leave none of the bundle's cases", Location(str(path)))
    planned = dedupe(within_memory(planned, host, request.workers))
    requirements = (
        *given,
        *(require.given_target(each, planned, identity="") for each in request.demanded),
        *(require.by_id(each) for each in planned if each.case.id in request.ids),
    )
    whole = Plan(
        host, Mode(manifest.mode), tuple(planned), requirements=requirements, drivers=backends.drivers
    )
    costs = {each.case.id: _cost(backends, each.resolved.target) for each in planned}
    cases = [each.case for each in planned]
    return take_shard(whole, cases, request.shard, {}, lambda case: costs[case.id])


def _named(cases: Sequence[PlannedCase], request: Request) -> list[PlannedCase]:
    """Keeps the cases that `--matrix` and node ids ask for, or all of them if there are none."""
    wanted = {*request.ids, *(matrix_id(Path(each).stem) for each in request.matrices if each != "all")}
    names = {name for each in cases for name in (each.case.id, matrix_id(each.case.matrix))}
    for name in sorted(wanted - names):
        raise InputError(f"the bundle has no {name}; {suggestion(name, names)}")
    return [each for each in cases if not wanted or wanted & {each.case.id, matrix_id(each.case.matrix)}]


def _planned(
    stored: StoredCase, path: Path, on_host: Callable[[Resolved], Resolved], fit: Fit
) -> PlannedCase:
    where = Location(str(path))
    if not (operator := REGISTRY.operators.get(stored.op)):
        raise InputError(f"{unknown('operator', stored.op, REGISTRY.operators)} (upgrade opmatrix)", where)
    kernel = stored.kernel
    requires = [frozenset(each) for each in kernel.requires] if isinstance(kernel, StoredKernel) else []
    case = Case(
        stored.matrix,
        stored.name,
        workloads.describe(operator, operator.params.model_validate_json(json.dumps(stored.params))),
        declare(stored.target, where),
        stored.sources,
        stored.suites,
        stored.pinned,
        tuple(Condition(each, ()) for each in requires),
        excuses=(),
    )
    resolved = Resolved(parse_target(stored.resolved), stored.arch)
    if isinstance(kernel, LeftOut):
        return PlannedCase(case, resolved, Outcome(kernel.status), f"left out of the bundle: {kernel.reason}")
    packed = Packed(str(path), kernel.folder, kernel.entry)
    resolved = on_host(replace(resolved, needs=frozenset(kernel.needs)))
    resolved = best_fit(
        fit, replace(resolved, identity=kernel.folder, packed=packed, files=(str(path),)), requires
    )
    if resolved.unavailable:
        return PlannedCase(case, resolved, Outcome.UNAVAILABLE, resolved.unavailable)
    key = KernelKey(stored.op, resolved.backend)
    implementation = Implementation(key, "", operator.origin.module, kernel.where, inexact=kernel.inexact)
    return PlannedCase(
        case,
        resolved,
        *activity(resolved),
        implementation,
        kernel.known,
        kernel.checks,
        numerics=kernel.numerics,
    )


def _on_host(backends: Backends, archive: Archive, resolved: Resolved) -> Resolved:
    backend, host = backends.of(resolved.target), backends.host()
    if not isinstance(backend, Bundles):
        raise InputError(f"the installed {backend.title} backend can't run a bundle's kernels; upgrade it")
    cause = wrong_machine(Triple(resolved.arch, "linux"), host) or lacking(resolved.needs, host)
    return routed(backend, backend.unpack(replace(resolved, unavailable=cause), host, archive))


def _cost(backends: Backends, target: Target) -> Cost:
    """Estimates a target's speed. A case that was left out may be for a backend that isn't installed."""
    return backends.of(target).cost(target) if backend_of_kind(target.kind) else Cost()
