"""Records which hand-written tests a run collected, executed and left out, for its results file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project, python_files
from opmatrix.planning.marked.model import MarkedPlan
from opmatrix.planning.plan import Elsewhere
from opmatrix.plugin.marked import REQUIRES, TARGETS
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.marked.outcomes import read_outcomes, read_skips
from opmatrix.results.findings.comments import Comments
from opmatrix.results.marked import CHECKED, RAN
from opmatrix.results.records import HandWrittenRecord, IdleTest

_MARKED = re.compile(rf"{TARGETS}|{REQUIRES}|def test\w*\([^)]*\btarget\b".encode())


@dataclass(frozen=True)
class _Unexecuted:
    id: str
    why: str
    where: Location | None = None
    """Where an accept comment would go. A test with no such place is listed, but fails no report."""
    name: str = ""
    target: str = ""


def tests_record(project: Project, tests: HandWritten) -> HandWrittenRecord:
    plan = tests.planned if isinstance(tests.planned, MarkedPlan) else MarkedPlan(())
    reported = read_outcomes(tests.reports)
    outcomes = {each.id: reported.get(each.stand_in or each.id) for each in plan.own}
    marked = [each for each in plan.tests if each.marked and plan.job]
    ceded: dict[str, dict[str, str]] = defaultdict(dict)
    for each in marked:
        for job in each.ceded_to:
            ceded[job].setdefault(each.name, each.id)
    unexecuted = _unexecuted(project, plan, reported, read_skips(tests.reports))
    return HandWrittenRecord(
        tried=frozenset(name for name, outcome in outcomes.items() if outcome in RAN),
        failed=[name for name, outcome in outcomes.items() if outcome is Outcome.FAILED],
        collected=frozenset(each.name for each in marked),
        ceded=ceded,
        unassigned=[each.id for each in plan.tests if each.elsewhere is Elsewhere.NOWHERE],
        executed={each.id: each.name for each in marked if outcomes.get(each.id) in CHECKED},
        idle=list(_with_comments(Comments(project), list(unexecuted))) if plan.job else [],
    )


def _with_comments(comments: Comments, found: list[_Unexecuted]) -> Iterator[IdleTest]:
    """Adds each test's accept comment. A comment with no topic counts only if it is unambiguous."""
    targets, causes = defaultdict(set), defaultdict(set)
    for each in found:
        targets[each.where].add(each.target)
        causes[each.where].add(each.why)
    for each in found:
        clear = len(targets[each.where]) == 1 or len(causes[each.where]) == 1
        topics, why = {each.target, *[None] * clear}, each.why
        try:
            acceptance = each.where and comments.accept_idle_test(each.where, topics)
        except InputError as error:
            acceptance, why = None, f"{why}; {error}"
        comment = f"not-executed{each.target and f'[{each.target}]'}" if each.where else ""
        yield IdleTest(each.id, each.name, why, acceptance.reason if acceptance else "", comment)


def _unexecuted(
    project: Project,
    plan: MarkedPlan,
    outcomes: Mapping[str, Outcome],
    skips: Mapping[str, tuple[Location, str]],
) -> Iterator[_Unexecuted]:
    """Yields the tests that a job didn't execute, so that a report can check that another job did."""
    for each in (each for each in plan.tests if each.marked):
        target = each.declared.spelling
        if each.elsewhere is Elsewhere.NOWHERE:
            yield _Unexecuted(each.id, "no job of this run can run it", each.where, each.name, target)
        elif skip := skips.get(each.id):
            yield _Unexecuted(each.id, f"it was skipped: {skip[1]}", each.where, each.name, target)
        elif outcomes.get(each.id) is Outcome.UNCHECKED:
            yield _Unexecuted(each.id, "it raised an expected error, and so checked nothing")
    yield from (_Unexecuted(each, "a filter such as -m left it out") for each in plan.filtered)
    for name, (where, reason) in skips.items():
        if "::" not in name:
            yield _Unexecuted(
                name, f"all of it was skipped: {reason}", where if _is_marked(project, name) else None
            )


def _is_marked(project: Project, name: str) -> bool:
    """Searches a skipped file or folder for our markers, since pytest collected nothing from it."""
    path = project.root / name
    files = python_files(path) if path.is_dir() else [path]
    return any(each.is_file() and _MARKED.search(each.read_bytes()) for each in files)
