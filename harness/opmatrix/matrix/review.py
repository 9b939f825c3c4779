"""Collects for the audit what a matrix declares twice, and which of its entries have no effect."""

from collections.abc import Iterator, Mapping, Set

from opmatrix.base.checks import VALUE_CHECKS, KnownFailure
from opmatrix.base.errors import InputError, Location
from opmatrix.machine.spelling import spell
from opmatrix.matrix.filters import Filter
from opmatrix.matrix.load import Matrix, Suite
from opmatrix.matrix.model import Declared, FilterEntry, Repeat
from opmatrix.matrix.rules import Rule
from opmatrix.matrix.workloads import ExpandedRow


class Review:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.repeats: list[Repeat] = []
        self._first: dict[tuple[str, str], tuple[Suite, ExpandedRow, Declared]] = {}
        self._reached: set[Filter] = set()
        self._kept: set[Filter] = set()
        self._useful: set[Filter] = set()

    def see_excluded(self, matching: Set[Filter]) -> None:
        self._reached |= matching

    def see(self, suite: Suite, row: ExpandedRow, declared: Declared, matching: Set[Filter]) -> None:
        """Note one case, and the filters that it matches."""
        self._reached |= matching
        self._kept |= matching
        for rule in (each for each in self._matrix.rules if each.cases in matching):
            lifts = [each.cases for each in rule.lifts if each.cases in matching]
            self._useful.update(lifts)
            check = rule.said.check if isinstance(rule.said, KnownFailure) else None
            if (check in row.workload.checks or check not in VALUE_CHECKS) and all(it.when for it in lifts):
                self._useful.add(rule.cases)
        seen = suite, row, declared
        if (first := self._first.setdefault((row.workload.id, declared.spelling), seen)) is not seen:
            self.repeats.append(_repeat(first, seen))

    def entries(self, refused: Mapping[Filter, InputError]) -> tuple[FilterEntry, ...]:
        """List the excludes and known failures. `refused` has those that would make a run fail."""
        return tuple(self._entries(refused))

    def _entries(self, refused: Mapping[Filter, InputError]) -> Iterator[FilterEntry]:
        def entry(role: str, each: Filter, idle: str, rule: Rule | None = None) -> FilterEntry:
            error = refused.get(each)
            return FilterEntry(
                role,
                spell(each.source),
                rule.said.where if rule else each.where,
                each.when,
                idle=error.message if error else idle,
                fatal=bool(error),
                known=rule.said if rule and isinstance(rule.said, KnownFailure) else None,
            )

        matrix = self._matrix
        for each in (*(each for suite in matrix.suites for each in suite.excludes), *matrix.excludes):
            yield entry("exclude", each, "")
        for rule in matrix.rules:
            role = "known failure" if isinstance(rule.said, KnownFailure) else "declaration of numerics"
            yield entry(role, rule.cases, self._idle(rule), rule)
            for lift in (each.cases for each in rule.lifts):
                idle = {rule.cases, lift} <= self._reached and lift not in self._useful
                yield entry("exception", lift, f"it cancels the {role} for no case" if idle else "")

    def _idle(self, rule: Rule) -> str:
        """Say why a rule has no effect, or return "". A rule for a target not in the matrix is ignored."""
        ops = rule.cases.ops
        if ops and ops.isdisjoint(suite.operator.name for suite in self._matrix.suites):
            return f"the matrix has no suite of {' or '.join(sorted(ops))}"
        if rule.cases not in self._reached or rule.cases in self._useful:
            return ""
        if rule.cases not in self._kept:
            return "every case that it names is excluded"
        if not isinstance(rule.said, KnownFailure):
            return "each of its cases is an exception"
        if rule.lifts:
            return f"each of its cases is an exception, or has no {rule.said.check} check"
        return f"none of its cases has the {rule.said.check} check"


def _repeat(first: tuple[Suite, ExpandedRow, Declared], again: tuple[Suite, ExpandedRow, Declared]) -> Repeat:
    """Describe a case that is declared twice, by the innermost thing in which the declarations differ."""
    (suite, row, declared), (other_suite, other_row, other_declared) = first, again

    def at(cause: str, one: Location, other: Location) -> Repeat:
        return Repeat(row.workload.id, declared.spelling, cause, one, other)

    if row is other_row:
        return at("target", declared.where, other_declared.where)
    if row.source is not other_row.source:
        return at("row" if other_row.source else "suite", row.where, other_row.where)
    if suite is not other_suite:
        return at("suite", suite.declaration.source.where, other_suite.declaration.source.where)
    for key, choice in row.choices.items():
        if choice is not other_row.choices[key]:
            return at(f"value of the axis {key}", choice[1], other_row.choices[key][1])
    return at("row", row.where, other_row.where)  # an alias of it
