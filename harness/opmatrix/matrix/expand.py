"""Expands a matrix to its cases: rows, then axes, then targets."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from opmatrix.api.params import Params
from opmatrix.api.targets import all_kinds
from opmatrix.base.errors import InputError, suggestion
from opmatrix.machine.target import Target
from opmatrix.matrix.columns import TargetColumn, column
from opmatrix.matrix.explore import Exploration, Explorer
from opmatrix.matrix.filters import Filter
from opmatrix.matrix.load import Matrix, Suite, refuse_oversized
from opmatrix.matrix.matching import Matcher
from opmatrix.matrix.model import EXPLORED, Case, Declared, ExcludedCase, Exclusion, Expansion, HostTest
from opmatrix.matrix.review import Review
from opmatrix.matrix.workloads import ExpandedRow, count_rows, expand_rows


def expand(
    matrix: Matrix, kernel_names: Set[str] = frozenset(), lenient: bool = False
) -> tuple[Expansion, dict[str, Params]]:
    """Returns the cases, with a workload's targets side by side, and each workload's parameters by its id.

    A filter that can match no case is an error. It may name a target that the matrix doesn't declare
    only if that is a project's own kernel (`kernel_names`), which `--matrix-target` brings in. A known
    failure of an operator that has no suite here is passed over, and so is any entry of a shared file.
    When the matrix is explored, a filter need match no row, since it may be meant for explored workloads.
    A `lenient` expansion lists such entries for the audit, and refuses none.
    """
    if not matrix.suites:
        raise InputError("this matrix has no suites, so the plan is empty", matrix.where)
    refuse_oversized([(suite.declaration, len(suite.targets)) for suite in matrix.suites])
    unfit = {index: cases for index, suite in enumerate(matrix.suites) if (cases := _unfit(suite))}
    suites = tuple(suite for index, suite in enumerate(matrix.suites) if index not in unfit)
    ops = {suite.operator.name for suite in suites}
    rules = tuple(each for each in matrix.rules if not each.cases.ops or each.cases.ops & ops)
    targets = {declared.target for suite in suites for declared in suite.targets}
    rules = tuple(it for it in rules if not it.shared or any(map(it.cases.matches_target, targets)))
    review = Review(matrix) if lenient else None
    expander = _Expander(replace(matrix, rules=rules), kernel_names, review)
    rows: dict[str, dict[int, list[ExpandedRow]]] = defaultdict(dict)
    for number, suite in enumerate(suites):
        if not suite.targets:
            message = "this suite has no targets; list them under 'targets', or give --matrix-target"
            raise InputError(message, suite.declaration.source.where)
        declared: Iterable[ExpandedRow] = expand_rows(suite.declaration, suite.operator)
        if matrix.exploration:
            declared = rows[suite.operator.name][number] = list(declared)
        expander.add(suite, declared)
    unexplored = expander.explore(matrix.exploration, suites, rows) if matrix.exploration else ()
    named = [declared for suite in matrix.suites for declared in suite.named]
    refused = {}
    for each in (*(each for suite in suites for each in suite.excludes), *expander.filters):
        try:
            _refuse_stray_targets(each, named, expander.undeclared(each))
            if each not in expander.matched and not unfit:  # it may be meant for a suite that is left out
                raise InputError("this filter matches no case; correct it or remove it", each.where)
        except InputError as error:
            if not lenient:
                raise
            refused[each] = error
    expansion = expander.result()
    if review:
        expansion = replace(expansion, repeats=tuple(review.repeats), entries=review.entries(refused))
    excluded = (*expansion.excluded, *(each for cases in unfit.values() for each in cases))
    return replace(expansion, excluded=excluded, unexplored=unexplored), expander.params


def _unfit(suite: Suite) -> list[ExcludedCase]:
    """Excludes every case of a bundled suite if the project's own operator of that name refuses its rows."""
    try:
        if not suite.borrowed or all(expand_rows(suite.declaration, suite.operator)):
            return []
    except InputError:
        pass
    reason = f"this project's own {suite.operator.name} doesn't take these workloads"
    exclusion = Exclusion(HostTest(), reason, suite.declaration.source.where)
    return [ExcludedCase(exclusion)] * count_rows(suite.declaration) * len(suite.targets)


class _Expander:
    def __init__(self, matrix: Matrix, kernel_names: Set[str], review: Review | None) -> None:
        self._matrix = matrix
        self._review = review
        self._kernel_names = kernel_names
        self._filters = list(
            dict.fromkeys([*matrix.excludes, *(it for each in matrix.rules for it in each.filters)])
        )
        shared = {it for each in matrix.rules if each.shared for it in each.filters}
        self.filters = [each for each in self._filters if each not in shared]
        """The filters that must match a case."""
        self._bundled = {each.cases for each in matrix.rules if each.said.bundled}
        self._matchers: dict[str, Matcher] = {}
        """A matcher for each operator, so that its suites share the cached answers."""
        self.matched: set[Filter] = set()
        self.params: dict[str, Params] = {}
        self._cases: dict[str, dict[str, Case]] = {}
        self._excluded: dict[tuple[str, str], ExcludedCase] = {}
        self._label = functools.cache(lambda target: target.label)

    def add(self, suite: Suite, rows: Iterable[ExpandedRow], explored: bool = False) -> None:
        operator = suite.operator
        if operator.name not in self._matchers:
            self._matchers[operator.name] = Matcher(operator, self._filters)
        own, shared = Matcher(operator, suite.excludes), self._matchers[operator.name]
        columns: dict[frozenset[Filter], list[TargetColumn]] = {}
        names = (EXPLORED,) if explored else tuple(filter(None, [suite.declaration.name]))
        if explored:
            self.matched |= {
                it for it in (*own.filters, *shared.filters) if self._can_match_a_target(it, suite)
            }
        for row in rows:
            earlier = self.params.setdefault(row.workload.id, row.params)
            if earlier is not row.params and earlier != row.params:
                message = (
                    f"two different workloads have the id {row.workload.id}; label() must tell them apart"
                )
                raise InputError(message, suite.operator.origin.where)
            if (hits := own.hits(row.params, explored) | shared.hits(row.params, explored)) not in columns:
                self.matched |= {
                    each for each in hits - self.matched if self._can_match_a_target(each, suite)
                }
                columns[hits] = [
                    column(self._matrix, suite, each, self._label(each.target), hits)
                    for each in suite.targets
                ]
            self._add_row(suite, names, row, columns[hits])

    def explore(
        self, exploration: Exploration, suites: Sequence[Suite], rows: dict[str, dict[int, list[ExpandedRow]]]
    ) -> tuple[str, ...]:
        """Adds the explored workloads, and returns a sentence for each operator that had too few."""
        shortfalls, name = [], self._matrix.name
        for op, declared in rows.items():
            wanted, operator = exploration.counts[op], suites[next(iter(declared))].operator
            explorer = Explorer(operator, declared, f"{exploration.seed} {name} {op}")
            drawn = list(itertools.islice(explorer, wanted))
            for number in declared:
                source = suites[number].declaration.source
                own = (ExpandedRow(*found, source, {}, False) for it, found in drawn if it == number)
                self.add(suites[number], own, explored=True)
            if len(drawn) < wanted:
                shortfalls.append(
                    f"explored only {len(drawn):,} of {wanted:,} {op} workloads in the matrix {name}, "
                    "since no other valid and cheap one was found; "
                    f"if there are more, draw them in {operator.params.__name__}.explore()"
                )
        return tuple(shortfalls)

    def _add_row(
        self, suite: Suite, names: tuple[str, ...], row: ExpandedRow, columns: Sequence[TargetColumn]
    ) -> None:
        matrix, workload, sources = self._matrix.name, row.workload, (row.where,)
        siblings = self._cases.setdefault(workload.id, {})
        taken = {case.name for case in siblings.values()}
        for declared, label, matching, left_out, conditions, excuses in columns:
            if left_out:
                excluded = ExcludedCase(left_out, f"{workload.id}-{label}", names, declared.spelling)
                self._excluded[workload.id, declared.spelling] = excluded
                if self._review:
                    self._review.see_excluded(matching)
                continue
            if self._review:
                self._review.see(suite, row, declared, matching)
            name = _free_name(f"{workload.id}-{label}", taken)
            case = Case(matrix, name, workload, declared, sources, names, row.pinned, conditions, excuses)
            if earlier := siblings.get(declared.spelling):
                case = _merged(earlier, case)
            siblings[declared.spelling] = case
            taken.add(case.name)

    def result(self) -> Expansion:
        return Expansion(
            cases=tuple(case for siblings in self._cases.values() for case in siblings.values()),
            excluded=tuple(
                each
                for (workload, spelling), each in self._excluded.items()
                if spelling not in self._cases[workload]
            ),
        )

    def undeclared(self, each: Filter) -> Set[str]:
        """Return the undeclared targets that a filter may name. A bundled one may name any kind."""
        return self._kernel_names | (set(all_kinds()) if each in self._bundled else set())

    def _can_match_a_target(self, each: Filter, suite: Suite) -> bool:
        if each.matrices and self._matrix.name not in each.matrices:
            return True  # the filter is for a matrix that extends this one, or that this one extends
        declared = [declared.target for declared in suite.named]
        kernels = [target for target in each.targets if _names_a_kernel(target, self._kernel_names)]
        return any(
            map(each.matches_target, [*declared, *kernels, *map(Target, self.undeclared(each) & each.kinds)])
        )


def _free_name(base: str, taken: Set[str]) -> str:
    """Add a number to a name that is taken, so that a target's second spelling gets a case of its own."""
    name, count = base, 1
    while name in taken:
        count += 1
        name = f"{base}-{count}"
    return name


def _merged(first: Case, second: Case) -> Case:
    return replace(
        first,
        sources=tuple(dict.fromkeys(first.sources + second.sources)),
        suites=tuple(dict.fromkeys(first.suites + second.suites)),
        pinned=first.pinned or second.pinned,
        conditions=tuple(dict.fromkeys(first.conditions + second.conditions)),
    )


def _names_a_kernel(target: Target, kernel_names: Set[str]) -> bool:
    return target.kind in kernel_names or target.text("kernel") in kernel_names


def _refuse_stray_targets(each: Filter, named: Sequence[Declared], kernel_names: Set[str]) -> None:
    spellings = {declared.target: declared.spelling for declared in named}
    kinds = {target.kind for target in spellings} | set(kernel_names)
    for target in sorted(each.targets, key=str):
        if target not in spellings and not _names_a_kernel(target, kernel_names):
            hint = suggestion(str(target), [*spellings.values(), *kernel_names])
            message = f"this filter matches nothing: the matrix has no target {str(target)!r}; {hint}"
            raise InputError(message, each.source.at("target"))
    for kind in sorted(each.kinds - kinds):
        message = f"this filter matches nothing: no target has the kind {kind!r}; {suggestion(kind, kinds)}"
        raise InputError(message, each.source.at("kind"))
