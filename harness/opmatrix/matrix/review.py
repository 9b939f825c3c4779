"""Collects for the audit what a matrix declares twice, and which of its entries have no effect."""

from collections.abc import Iterator, Mapping, Set

from opmatrix.base.checks import VALUE_CHECKS
from opmatrix.base.errors import InputError, Location
from opmatrix.machine.spelling import spell
from opmatrix.matrix.filters import Filter
from opmatrix.matrix.load import Known, Matrix, Suite
from opmatrix.matrix.model import Declared, FilterEntry, Repeat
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
        for known in self._matrix.known:
            if known.cases in matching:
                lifts = [each.cases for each in known.lifts if each.cases in matching]
                self._useful.update(lifts)
                check = known.failure.check
                has_check = check in row.workload.checks or check not in VALUE_CHECKS
                if has_check and all(each.when for each in lifts):
                    self._useful.add(known.cases)
        seen = suite, row, declared
        if (first := self._first.setdefault((row.workload.id, declared.spelling), seen)) is not seen:
            self.repeats.append(_repeat(first, seen))

    def entries(self, refused: Mapping[Filter, InputError]) -> tuple[FilterEntry, ...]:
        """List the excludes and known failures. `refused` has those that would make a run fail."""
        return tuple(self._entries(refused))

    def _entries(self, refused: Mapping[Filter, InputError]) -> Iterator[FilterEntry]:
        def entry(role: str, each: Filter, idle: str, known: Known | None = None) -> FilterEntry:
            error, failure = refused.get(each), known.failure if known else None
            return FilterEntry(
                role,
                spell(each.source),
                failure.where if failure else each.where,
                each.when,
                idle=error.message if error else idle,
                fatal=bool(error),
                known=failure,
            )

        matrix = self._matrix
        for each in (*(each for suite in matrix.suites for each in suite.excludes), *matrix.excludes):
            yield entry("exclude", each, "")
        for known in matrix.known:
            yield entry("known failure", known.cases, self._idle(known), known)
            for lift in (each.cases for each in known.lifts):
                idle = {known.cases, lift} <= self._reached and lift not in self._useful
                yield entry("exception", lift, "it cancels the known failure for no case" if idle else "")

    def _idle(self, known: Known) -> str:
        """Say why a known failure has no effect. One for a target that the matrix lacks isn't judged."""
        ops = known.cases.ops
        if ops and ops.isdisjoint(suite.operator.name for suite in self._matrix.suites):
            return f"the matrix has no suite of {' or '.join(sorted(ops))}"
        if known.cases not in self._reached or known.cases in self._useful:
            return ""
        if known.cases not in self._kept:
            return "every case that it names is excluded"
        if known.lifts:
            return f"each of its cases is an exception, or has no {known.failure.check} check"
        return f"none of its cases has the {known.failure.check} check"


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
