"""The planning worker: expand, choose the mode's cases, resolve against the host, dedupe."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY
from opmatrix.errors import InputError, Location
from opmatrix.host.detect import open_host, with_own_compilers
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Case, Exclusion
from opmatrix.matrix.schema import matrix_schema
from opmatrix.plan import require
from opmatrix.plan.dedupe import dedupe
from opmatrix.plan.fast import select_fast
from opmatrix.plan.fit import Fit
from opmatrix.plan.model import Mode, Plan, PlannedCase
from opmatrix.plan.select import place, refuse_too_big
from opmatrix.planner.catalog import Catalog
from opmatrix.planner.meanings import Meanings
from opmatrix.planner.request import Request
from opmatrix.planner.sources import Source, find_sources
from opmatrix.planner.stage import fit_for
from opmatrix.planner.unpack import plan_bundle
from opmatrix.planner.variants import describe, variants
from opmatrix.project import Project
from opmatrix.targets.resolve import Resolver

__all__ = ["describe", "find_modules", "load", "plan", "plan_bundle", "python_targets", "schema", "variants"]


def schema() -> dict[str, Any]:
    return matrix_schema(REGISTRY.operators)


def python_targets() -> list[str]:
    return sorted(REGISTRY.names("python"))


def plan(project: Project, request: Request) -> Plan:
    catalog = Catalog(project, REGISTRY)
    targets = [declare(each, Location(f"{request.option_prefix}target")) for each in request.targets]
    demanded = [declare(each, Location(f"{request.option_prefix}require")) for each in request.required]
    sources = find_sources(project, request, catalog, targets)
    with open_host(request.profile) as (host, toolchain):
        host = with_own_compilers(host, toolchain) if request.packing else host
        resolver = Resolver(host, toolchain, REGISTRY.names("python"), REGISTRY.names("tvm"))
        meanings = Meanings(resolver, request.resolve, project.root, request.cwd)
        fit = fit_for(host, request)
        placed = [each for source in sources for each in _place(source, request.mode, catalog, meanings, fit)]
        demands = {each: meanings.on_this_host(each) for each in demanded}
    planned = dedupe([each for each in placed if isinstance(each, PlannedCase)])
    excluded = Counter(each for each in placed if isinstance(each, Exclusion))
    if not planned:
        raise InputError("the plan is empty: every case is excluded", next(iter(excluded)).where)
    refuse_too_big(planned, host, request.workers)
    by_id = {source.matrix.name for source in sources if source.names}
    requirements = (
        *(require.given_target(each, planned) for each in targets if len(by_id) < len(sources)),
        *(require.demanded_target(each, resolved, planned) for each, resolved in demands.items()),
        *(require.named_case(each) for each in planned if each.case.matrix in by_id),
    )
    paths = {source.matrix.name: source.path for source in sources if source.path}
    modules = {name: each.origin.module for name, each in catalog.operators.items()}
    return Plan(host, request.mode, tuple(planned), excluded, requirements, paths, modules)


def _place(
    source: Source, mode: Mode, catalog: Catalog, meanings: Meanings, fit: Fit
) -> Iterator[PlannedCase | Exclusion]:
    # A misspelt target is reported before the filters that it leaves without a match.
    resolved = {each: meanings.on_this_host(each) for each in source.matrix.used_targets()}

    def refusal(case: Case) -> str:
        return catalog.refusal(case, resolved[case.declared], source.swept_in)

    expansion = catalog.expand(source.matrix)
    fast = select_fast(expansion.cases, lambda case: not refusal(case))
    cases = source.named_cases(expansion.cases)
    if source.names:
        resolved = {case.declared: meanings.for_a_named_case(case.declared) for case in cases}
    else:
        yield from expansion.excluded
        cases = fast if mode is Mode.FAST else cases
    in_fast = set(map(id, fast))
    for case in cases:
        target = resolved[case.declared]
        implementation = catalog.implementation(case, target)
        yield place(case, target, implementation, refusal(case), meanings.host, fit, id(case) in in_fast)
