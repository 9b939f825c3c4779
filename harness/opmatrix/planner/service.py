"""The planning worker: expand, choose the mode's cases, resolve against the host, dedupe."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY
from opmatrix.errors import InputError, Location, located, suggestion
from opmatrix.host.detect import open_host
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.matrix.schema import matrix_schema
from opmatrix.plan.dedupe import dedupe
from opmatrix.plan.fast import select_fast
from opmatrix.plan.model import Mode, Plan, PlannedCase, Requirement
from opmatrix.plan.select import place, refuse_too_big
from opmatrix.planner.catalog import Catalog
from opmatrix.planner.request import Request
from opmatrix.planner.sources import find_sources
from opmatrix.project import Project
from opmatrix.targets.resolve import Resolver
from opmatrix.targets.target import Resolved

__all__ = ["find_modules", "load", "plan", "schema"]


def schema() -> dict[str, Any]:
    return matrix_schema(REGISTRY.operators)


def plan(project: Project, request: Request) -> Plan:
    catalog = Catalog(project, REGISTRY)
    replacements = [declare(each, Location(f"{request.option_prefix}target")) for each in request.targets]
    sources = find_sources(project, request, catalog, replacements)
    with open_host(request.profile) as (host, toolchain):
        resolver = Resolver(host, toolchain, REGISTRY.names("python"), REGISTRY.names("tvm"))
        resolve_target = functools.cache(resolver.resolve)

        def resolve(declared: Declared) -> Resolved:
            with located(declared.where):
                return resolve_target(declared.target)

        forced = None if request.resolve is None else declare(request.resolve, Location("--matrix-resolve"))
        resolved = {
            each: resolve(forced or each) for source in sources for each in source.matrix.used_targets()
        }
        wanted = [declare(each, Location(f"{request.option_prefix}require")) for each in request.required]
        required = {each: resolve(each) for each in wanted}

    placed: list[PlannedCase | Exclusion] = []
    for source in sources:
        expansion = catalog.expand(source.matrix)
        cases = source.named_cases(expansion.cases)
        if not source.names:
            placed += expansion.excluded
            if request.mode is Mode.FAST:
                cases = select_fast(cases, lambda case: catalog.supports(case, resolved[case.declared]))
        for case in cases:
            meaning = resolved[case.declared]
            placed.append(
                place(
                    case,
                    meaning,
                    catalog.implementation(case, meaning),
                    catalog.supports(case, meaning),
                    host,
                )
            )
    planned = dedupe([each for each in placed if isinstance(each, PlannedCase)])
    excluded = Counter(each for each in placed if isinstance(each, Exclusion))
    if not planned:
        raise InputError("the plan is empty: every case is excluded", next(iter(excluded)).where)
    refuse_too_big(planned, host, request.workers)
    named = {source.matrix.name for source in sources if source.names}
    return Plan(
        host=host,
        mode=request.mode,
        cases=tuple(planned),
        excluded=excluded,
        requirements=(
            *(_requirement(each, planned, _declares(each)) for each in replacements if not named),
            *(_requirement(each, planned, _means(each, required[each]), explicit=True) for each in required),
            *(
                Requirement(each.case.declared.spelling, frozenset([each.case.id]))
                for each in planned
                if each.case.matrix in named
            ),
        ),
        paths={source.matrix.name: source.path for source in sources if source.path},
    )


def _declares(declared: Declared) -> Callable[[PlannedCase], bool]:
    return lambda planned: planned.case.declared.target == declared.target


def _means(declared: Declared, resolved: Resolved) -> Callable[[PlannedCase], bool]:
    return lambda planned: (
        planned.case.declared.target == declared.target
        or (bool(resolved.identity) and planned.resolved.identity == resolved.identity)
    )


def _requirement(
    declared: Declared,
    planned: Sequence[PlannedCase],
    matches: Callable[[PlannedCase], bool],
    explicit: bool = False,
) -> Requirement:
    ids = frozenset(each.case.id for each in planned if matches(each))
    if not ids:
        hint = suggestion(declared.spelling, (each.case.declared.spelling for each in planned))
        raise InputError(f"the plan has no case on {declared.spelling!r}; {hint}", declared.where)
    return Requirement(declared.spelling, ids, explicit)
