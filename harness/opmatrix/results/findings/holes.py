"""Finds the cases that no job executes on their own hardware."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.machine.profiles import PROFILES
from opmatrix.matrix.model import Case, Declared
from opmatrix.planning.assign import Bid, rank
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.survey import Survey
from opmatrix.results.findings.finding import AuditFinding, Kind, scope_of_cases
from opmatrix.results.findings.wording import joined
from opmatrix.results.results_reader import RecordedRun

_KINDS = {
    Outcome.EMULATE: Kind.ONLY_EMULATED,
    Outcome.COMPILE: Kind.ONLY_COMPILED,
    Outcome.UNAVAILABLE: Kind.NOT_EXECUTED,
}
_Cell = tuple[Declared, str, str]
"""A target, an operator and a dtype."""


def find_holes(survey: Survey, runs: Sequence[RecordedRun]) -> Iterator[AuditFinding]:
    yield from _declined(survey, runs)
    if survey.jobs:
        yield from _beyond_jobs(survey)


def unexecuted_without_jobs(survey: Survey) -> list[str]:
    """Lists the targets that no surveyed host executes. Without a jobs file, that is only a note."""
    cases = [each for placed in survey.placed.values() for each in placed]
    reached = {
        each.case.declared.target for each in cases if each.status in {Outcome.RUN, Outcome.UNSUPPORTED}
    }
    return list(
        {each.case.declared.spelling: None for each in cases if each.case.declared.target not in reached}
    )


def _beyond_jobs(survey: Survey) -> Iterator[AuditFinding]:
    """Yields the cases that no job executes natively, neither as declared nor as the same code elsewhere."""
    offers: dict[Hashable, list[Bid[PlannedCase]]] = defaultdict(list)
    best: dict[Hashable, Bid[PlannedCase]] = {}
    for bid in sorted(survey.division.offered, key=lambda each: rank(each.resolved)):
        case = bid.item.case
        offers[case.workload.id, case.declared.target].append(bid)
        if not bid.resolved.unavailable:
            best.setdefault((case.workload.id, case.declared.target), bid)
            best.setdefault((case.workload.id, bid.resolved.identity), bid)
    taken = {file for job in survey.jobs for file in job.matrices}
    groups: dict[tuple[Declared, Outcome, str], dict[str, Case]] = defaultdict(dict)
    for matrix in survey.matrices:
        orphans = []
        for case in matrix.expansion.cases:
            offered = offers[case.workload.id, case.declared.target]
            names = [case.declared.target, *(bid.resolved.identity for bid in offered)]
            covers = filter(None, (best.get((case.workload.id, name)) for name in names))
            if cover := min(covers, key=lambda each: rank(each.resolved), default=None):
                if cover.item.status in _KINDS:
                    groups[case.declared, cover.item.status, cover.job].setdefault(case.workload.id, case)
            elif offered:
                cause = _cause(offered, survey)
                groups[case.declared, Outcome.UNAVAILABLE, cause].setdefault(case.workload.id, case)
            elif matrix.file not in taken:
                orphans.append(case)
        if orphans:
            yield AuditFinding(
                Kind.NOT_EXECUTED,
                matrix.where,
                subject="the matrix",
                topic="matrix",
                targets=tuple(
                    {it.declared.spelling: None for it in orphans if it.declared.where == matrix.where}
                ),
                message="no job has this matrix",
                remedy=f"add {matrix.name} to the matrices of a job in {survey.jobs[0].where.source}",
                cases=len(orphans),
                scope=scope_of_cases(orphans),
            )
    for (declared, status, detail), cases in groups.items():
        yield _hole(survey, declared, status, detail, list(cases.values()))


def _cause(offers: Sequence[Bid[PlannedCase]], survey: Survey) -> str:
    """Says why the closest job can't run a case: the one with its architecture and the shortest reason."""
    archs = {job.name: job.host.arch for job in survey.jobs}
    bid = min(
        offers, key=lambda each: (each.resolved.arch != archs[each.job], len(each.resolved.unavailable))
    )
    return f"on {bid.job}: {bid.resolved.unavailable.partition(';')[0]}"


def _hole(
    survey: Survey, declared: Declared, status: Outcome, detail: str, cases: Sequence[Case]
) -> AuditFinding:
    message = {
        Outcome.EMULATE: f"{declared.spelling} is only emulated, by the job {detail}",
        Outcome.COMPILE: f"{declared.spelling} is only compiled, by the job {detail}",
        Outcome.UNAVAILABLE: f"no job can execute {declared.spelling} ({detail})",
    }[status]
    able = [
        name
        for name, resolved in survey.meanings[declared.target].items()
        if name in PROFILES and not rank(resolved)
        if all(any(it.requires <= set(PROFILES[name].features) for it in case.conditions) for case in cases)
    ]
    host = f"'host: {able[0]}'" if able else "a host that can run it"
    if "installed" in detail:
        host += " whose 'libraries' list what is missing"
    otherwise = "extend it with targets of your own" if declared.bundled else "remove the target"
    matrices, jobs_file = joined(case.matrix for case in cases), survey.jobs[0].where.source
    return AuditFinding(
        _KINDS[status],
        declared.where,
        subject=str(declared.target),
        topic=declared.spelling,
        targets=(declared.spelling,),
        message=message,
        remedy=f"in {jobs_file}, give the matrix {matrices} to a job with {host}; or {otherwise}",
        cases=len(cases),
        scope=scope_of_cases(cases),
        jobs_file=jobs_file,
    )


def _declined(survey: Survey, runs: Sequence[RecordedRun]) -> Iterator[AuditFinding]:
    """Yields the targets whose kernels decline every workload of some operator and dtype."""
    reasons: dict[_Cell, str] = {}
    taken: set[_Cell] = set()
    for planned in (each for cases in survey.placed.values() for each in cases):
        if planned.status is Outcome.UNSUPPORTED:
            reasons.setdefault(
                _cell(planned.case),
                "no kernel takes them" if "no kernel" in planned.reason else planned.reason,
            )
        elif planned.status.active:
            taken.add(_cell(planned.case))
    cases = {case.id: case for matrix in survey.matrices for case in matrix.expansion.cases}
    declined = _declined_in(runs, cases) | {cell: why for cell, why in reasons.items() if cell not in taken}
    groups: dict[Declared, dict[str, Case]] = defaultdict(dict)
    for case in cases.values():
        if _cell(case) in declined:
            groups[case.declared].setdefault(case.workload.id, case)
    for declared, group in groups.items():
        own = list(group.values())
        yield AuditFinding(
            Kind.NOT_EXECUTED,
            declared.where,
            subject=f"{declared.target}, unsupported",
            topic="unsupported",
            targets=(declared.spelling,),
            message=f"{declared.spelling} executes none of these: "
            + "; ".join(dict.fromkeys(declined[_cell(case)] for case in own)),
            remedy="write the kernel, or exclude them from this target with a reason",
            cases=len(own),
            scope=scope_of_cases(own),
        )


def _declined_in(runs: Sequence[RecordedRun], cases: Mapping[str, Case]) -> dict[_Cell, str]:
    """Finds what a library declined as it ran, which no plan can foresee."""
    records = [(_cell(cases[each.id]), each) for run in runs for each in run.records if each.id in cases]
    taken = {cell for cell, each in records if each.outcome not in {Outcome.UNSUPPORTED, Outcome.UNAVAILABLE}}
    return {
        cell: "in the results, its library or kernel declined them"
        for cell, each in records
        if each.outcome is Outcome.UNSUPPORTED and cell not in taken
    }


def _cell(case: Case) -> _Cell:
    return case.declared, case.workload.op, case.workload.dtype
