"""Turns planned cases into the findings that their machine code proves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from opmatrix.base.checks import Check
from opmatrix.base.project import Project
from opmatrix.commands.audit.prove.claims import Absent, Build, CompileOrder, Failed, Key, key_of
from opmatrix.commands.audit.prove.compilers import Compilers
from opmatrix.commands.audit.prove.entries import entries_of
from opmatrix.commands.audit.prove.search import search
from opmatrix.commands.audit.prove.twins import pairings, same_code
from opmatrix.commands.audit.prove.unused import promises, unused_features
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.finding import AuditFinding
from opmatrix.results.verdict import decide
from opmatrix.running.execution import Execution


class Proof(NamedTuple):
    findings: list[AuditFinding]
    compiled: int
    """How many compiles the proof took, the failed ones included."""
    notes: list[str]
    """A message for each target or case that was left out, with the reason."""
    failures: list[str]
    """The compiles that failed unexpectedly. No finding rests on one."""


def prove(
    project: Project,
    cases: Sequence[PlannedCase],
    uncompiled: Mapping[str, str],
    *,
    workers: int,
    timeout: float,
    progress: Callable[[int, int], None],
) -> Proof:
    """Compile what is needed to find equal code and unused features among these cases.

    Each case comes once for each identity that it has on the audited hosts. `uncompiled` says what this
    machine lacks, by kind of target. `timeout` is for one compile. `progress` gets a total that may fall.
    """
    with Compilers(project, timeout) as compilers:
        return prove_with(compilers.build, cases, uncompiled, workers=workers, progress=progress)


def prove_with(
    build: Callable[[CompileOrder], Build],
    cases: Sequence[PlannedCase],
    uncompiled: Mapping[str, str],
    *,
    workers: int,
    progress: Callable[[int, int], None],
) -> Proof:
    notes = [f"{each.case.declared.spelling} was left out: {why}" for each in cases if (why := _vague(each))]
    entries = entries_of([each for each in cases if not _vague(each)])
    paired, promised = list(pairings(entries)), list(promises(entries))
    for kind, cause in uncompiled.items():
        if left_out := {each for each in paired if each.ours[0].resolved.target.kind == kind}:
            notes.append(f"the {kind} targets weren't compared: {cause}")
            paired = [each for each in paired if each not in left_out]
    by_key = _by_key(cases)
    claims = [*(each.claim for each in paired), *(each.claim for each in promised)]
    evidence = search(claims, by_key, lambda order: _excused(build(order), order.planned), workers, progress)
    findings = [
        *same_code([each for each in paired if each.claim in evidence.proven]),
        *unused_features([each for each in promised if each.claim in evidence.proven], evidence.builds),
    ]
    failures = []
    for key, built in evidence.builds.items():
        what = f"{by_key[key].case.id}, as {by_key[key].resolved.target},"
        if isinstance(built, Failed):
            failures.append(f"{what} didn't compile: {built.finding.summary}")
        elif isinstance(built, Absent):
            notes.append(f"{what} has no code to read: {built.reason}")
    return Proof(findings, evidence.compiles, list(dict.fromkeys(notes)), failures)


def _vague(planned: PlannedCase) -> str:
    """Say why the case stands for no particular code, or return "" if it does stand for some."""
    if not planned.resolved.identity:
        return planned.resolved.unavailable
    foreign = planned.resolved.target.text("mcpu") == "native"
    return "only a host of that kind knows what -mcpu=native is" if foreign else ""


def _by_key(cases: Sequence[PlannedCase]) -> Mapping[Key, PlannedCase]:
    """Choose one case for each key. Its duplicates are the same code, so it gets their known failures."""
    by_key: dict[Key, PlannedCase] = {}
    for each in cases:
        first = by_key.setdefault(key := key_of(each), each)
        if more := tuple(known for known in each.known if known not in first.known):
            by_key[key] = replace(first, known=first.known + more)
    return by_key


def _excused(built: Build, planned: PlannedCase) -> Build:
    # A timeout is never excused, since with more time there might have been code.
    if not isinstance(built, Failed) or built.finding.check is Check.TIMEOUT:
        return built
    excuses = decide(Execution((built.finding,), (), False, False), planned.known, date.today()).excuses
    return Absent(f"a known failure ({excuses[0].reason})") if excuses else built
