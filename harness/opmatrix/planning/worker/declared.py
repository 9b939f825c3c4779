"""Finds the numerics that kernels and backends declare for a case."""

import functools
from collections.abc import Iterable, Mapping

from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import Location
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.matrix.columns import excuses_of
from opmatrix.matrix.matching import Matcher
from opmatrix.matrix.model import Case, Excuse
from opmatrix.matrix.numerics import read_declared
from opmatrix.matrix.rules import Rule, rules_of
from opmatrix.planning.backends import Backends
from opmatrix.planning.plan import Implementation


class DeclaredInCode:
    def __init__(self, project: Project, backends: Backends) -> None:
        self._project, self._backends = project, backends
        self.rules = functools.cache(self._rules)
        self._matchers: dict[tuple[str, int], Matcher] = {}

    def excuses(self, rules: tuple[Rule, ...], case: Case, params: Params) -> tuple[Excuse, ...]:
        """Return those of the `rules` whose filters the case matches, as far as that needs no host."""
        if (key := (case.workload.op, id(rules))) not in self._matchers:
            filters = (it for each in rules for it in each.filters)
            self._matchers[key] = Matcher(REGISTRY.operators[case.workload.op], filters)
        hits = self._matchers[key].hits(params, case.explored)
        return excuses_of(rules, {it for it in hits if it.matches_column(case.matrix, case.declared.target)})

    def _rules(self, kernel: Implementation, resolved: Resolved) -> tuple[Rule, ...]:
        backend, origin = self._backends[resolved.backend], REGISTRY.backends[resolved.backend].origin
        where = Location(self._project.show_code(origin.where.source), origin.where.line)
        own = REGISTRY.kernels[kernel.key].numerics if kernel.key in REGISTRY.kernels else ()
        return (
            *read_rules(backend.numerics(resolved), where, "the backend", origin.bundled),
            *read_rules(own, kernel.where, "the kernel", kernel.bundled),
        )


def read_rules(given: Iterable[Mapping[str, object]], where: Location, by: str, bundled: bool) -> list[Rule]:
    sections = [read_declared(each, where, by) for each in given]
    return rules_of(sections, REGISTRY.operators, bundled)
