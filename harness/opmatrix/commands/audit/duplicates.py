"""Finds the duplicate targets and workloads that show in the matrices, without compiling anything."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping

from opmatrix.base.errors import Location
from opmatrix.base.outcome import Outcome
from opmatrix.commands.audit.group import DuplicateGroup
from opmatrix.matrix.model import Case, Declared, Repeat
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.survey import Survey
from opmatrix.results.findings.finding import AuditFinding, Kind, scope_of, scope_of_cases
from opmatrix.results.findings.wording import excluding, joined, seen_from


def find_duplicates(survey: Survey) -> Iterator[AuditFinding]:
    targets: dict[tuple[Declared, Declared], DuplicateGroup] = defaultdict(DuplicateGroup)
    rows: dict[tuple[Location, Location], DuplicateGroup] = defaultdict(DuplicateGroup)
    for host, first, again in _twins(survey):
        if first.case.matrix == again.case.matrix:
            targets[first.case.declared, again.case.declared].add(again, host)
        elif first.case.sources[0] not in again.case.sources:  # else one extends the other
            rows[first.case.sources[0], again.case.sources[0]].add(again, host)
    cases = [
        it.case for placed in survey.placed.values() for it in placed if it.status is not Outcome.UNSUPPORTED
    ]
    of_targets: dict[Declared, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        of_targets[case.declared][case.workload.id] = case
    lines = {(line, case.workload.id, case.declared.spelling) for case in cases for line in case.sources}
    of_rows = Counter(line for line, _, _ in lines)
    for (one, other), group in targets.items():
        yield _of_targets(survey, one, other, group, scope_of_cases(of_targets[other].values()))
    for (first_row, row), group in rows.items():
        yield _of_workloads("row", first_row, row, group, of_rows)
    yield from _of_repeats(survey, of_rows)


def _twins(survey: Survey) -> Iterator[tuple[str, PlannedCase, PlannedCase]]:
    """Yield each host, earlier case and later case with the same code, preferring pairs in one matrix."""
    for host, cases in survey.placed.items():
        earlier: dict[Hashable, list[PlannedCase]] = defaultdict(list)
        for planned in cases:
            if planned.status is Outcome.UNSUPPORTED:
                continue
            alike = earlier[planned.case.workload.id, planned.resolved.identity or planned.resolved.target]
            twins = [each for each in alike if _are_twins(survey, each, planned)]
            if twins:
                own = (each for each in twins if each.case.matrix == planned.case.matrix)
                yield host, next(own, twins[0]), planned
            alike.append(planned)


def _are_twins(survey: Survey, one: PlannedCase, other: PlannedCase) -> bool:
    """Whether two cases that resolve alike are twins. Where one can't run, it may resolve wrongly.

    For example, `cuda` resolves differently on a host with no GPU than on the host that runs it.
    """
    both_run = one.status.active and other.status.active
    return both_run or survey.same_everywhere(one.case.declared.target, other.case.declared.target)


def _of_targets(
    survey: Survey,
    first: Declared,
    again: Declared,
    group: DuplicateGroup,
    declared: Mapping[tuple[str, str], int],
) -> AuditFinding:
    """Word the finding for a duplicate target. `declared` counts all of the later target's cases."""
    scope = scope_of(group.cases.values())
    everywhere = survey.same_everywhere(first.target, again.target)
    hosts = "every host" if everywhere else joined(group.places)
    resolved = next(iter(group.cases.values())).resolved.target
    if scope != declared and scope.items() <= declared.items() and first.target != again.target:
        remedy = excluding(
            again.target, {(op, ""): [it for name, it in scope if name == op] for op, _ in scope}
        )
    elif scope != declared:
        remedy = f"it has other cases too, so give those to {first.spelling} and then remove this target"
    elif everywhere:
        remedy = "remove this target"
    else:
        remedy = "remove this target, or accept the finding if you need it on a host where the two differ"
    return group.finding(
        Kind.DUPLICATE_TARGET,
        again.where,
        first.where,
        subject=f"{again.target} = {first.target}",
        topic=first.spelling,
        targets=(again.spelling,),
        message=f"{again.spelling} is the same target as {first.spelling} "
        f"({seen_from(again.where, first.where)}) on {hosts}{'' if everywhere else f': both are {resolved}'}",
        remedy=remedy,
    )


def _of_workloads(
    what: str, first: Location, again: Location, group: DuplicateGroup, sizes: Counter[Location]
) -> AuditFinding:
    """Word the finding for duplicate workloads. `sizes` counts the cases that each line's rows give."""
    earlier = "an earlier one on this line" if first == again else seen_from(again, first)
    targets = joined(spelling for _, spelling in group.cases)
    if what != "row" or first == again:
        remedy = f"remove this {what}, or what it shares with the other"
    elif len(group.cases) == sizes[again]:
        remedy = "remove this row"
    elif len(group.cases) == sizes[first]:
        remedy = f"remove the row at {earlier}, which gives no other case"
    else:
        remedy = f"each row gives other cases too, so exclude these on {targets} from one of their suites"
    if any(each.case.pinned for each in group.cases.values()):
        remedy += "; one of them is pinned, and must stay so"
    return group.finding(
        Kind.DUPLICATE_WORKLOAD,
        again,
        first,
        subject=group.workload,
        message=f"once normalised, this {what} gives the same cases as {earlier}, such as {group.workload}",
        remedy=remedy,
    )


def _of_repeats(survey: Survey, sizes: Counter[Location]) -> Iterator[AuditFinding]:
    """Yield a finding for each repeat that was merged when its matrix was expanded."""
    placed = {
        (each.case.matrix, each.case.workload.id, each.case.declared.spelling): each
        for cases in survey.placed.values()
        for each in cases
        if each.status is not Outcome.UNSUPPORTED
    }
    groups: dict[Repeat, DuplicateGroup] = defaultdict(DuplicateGroup)
    for matrix in survey.matrices:
        for each in matrix.expansion.repeats:
            if planned := placed.get((matrix.name, each.workload, each.spelling)):
                spelling = each.spelling if each.cause == "target" else ""
                groups[Repeat("", spelling, each.cause, each.first, each.again)].add(planned)
    for repeat, group in groups.items():
        if repeat.cause != "target":
            yield _of_workloads(repeat.cause, repeat.first, repeat.again, group, sizes)
            continue
        yield group.finding(
            Kind.DUPLICATE_TARGET,
            repeat.again,
            repeat.first,
            subject=f"{repeat.spelling} twice",
            topic=repeat.spelling,
            targets=(repeat.spelling,),
            message=f"{repeat.spelling} is in this list twice",
            remedy="remove one of them",
        )
