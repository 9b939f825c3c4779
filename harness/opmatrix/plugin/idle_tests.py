"""Finds the tests that a job didn't execute, so that a report can check that another job did."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project, python_files
from opmatrix.planning.marked.model import Roster
from opmatrix.planning.plan import Elsewhere
from opmatrix.plugin.marked import REQUIRES, TARGETS
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.results.findings.comments import Comments
from opmatrix.results.records import IdleTest

_MARKED = re.compile(rf"{TARGETS}|{REQUIRES}|def test\w*\([^)]*\btarget\b".encode())


@dataclass(frozen=True)
class _Unexecuted:
    id: str
    why: str
    where: Location | None = None
    """Where a comment can accept it. A test with no such place is only listed, and fails no report."""
    name: str = ""
    target: str = ""


def idle_tests(project: Project, roster: Roster, tests: HandWritten) -> Iterator[IdleTest]:
    """Yields the tests with their accept comments. One with no topic must mean one target or one cause."""
    found, comments = list(_find(project, roster, tests)), Comments(project)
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


def _find(project: Project, roster: Roster, tests: HandWritten) -> Iterator[_Unexecuted]:
    for each in (each for each in roster.entries if each.marked):
        target = each.declared.spelling if each.declared else ""
        if each.elsewhere is Elsewhere.NOWHERE:
            yield _Unexecuted(each.id, "no job of this run can run it", each.where, each.name, target)
        elif skip := tests.skips.get(each.id):
            yield _Unexecuted(each.id, f"it was skipped: {skip[1]}", each.where, each.name, target)
        elif tests.outcomes.get(each.id) == Outcome.UNCHECKED:
            yield _Unexecuted(each.id, "it raised an expected error, and so checked nothing")
    yield from (_Unexecuted(each, "a filter such as -m left it out") for each in roster.filtered)
    for name, (where, reason) in tests.skips.items():
        if "::" not in name:
            yield _Unexecuted(
                name, f"all of it was skipped: {reason}", where if _is_marked(project, name) else None
            )


def _is_marked(project: Project, name: str) -> bool:
    """Searches a skipped file or folder for our markers, since pytest collected nothing from it."""
    path = project.root / name
    files = python_files(path) if path.is_dir() else [path]
    return any(each.is_file() and _MARKED.search(each.read_bytes()) for each in files)
