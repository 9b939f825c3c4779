"""Finds tests that need hardware and don't say so."""

from collections.abc import Sequence

from opmatrix.commands.audit.suites.events import (
    MODULE,
    Count,
    Locate,
    Trace,
    Use,
    UseKind,
    exact,
    iterated,
    uses_in,
)
from opmatrix.commands.audit.suites.hardware import SKIPPED, TOLERATED, Need, need_of
from opmatrix.commands.audit.suites.meaning import SuiteTargetResolver
from opmatrix.commands.audit.suites.spelling import kind_of
from opmatrix.commands.audit.suites.values import Spelled
from opmatrix.results.findings.finding import AuditFinding, Kind

_NEED_A_TOOLKIT = {"cuda", "nvptx", "rocm"}


def unguarded(test: Trace, resolver: SuiteTargetResolver, locate: Locate) -> AuditFinding | None:
    exposed: dict[str, tuple[Spelled, Need]] = {}
    hows: set[UseKind] = set()
    cases: Count = 0
    for events, count in test.cases:
        found = _exposed(uses_in(events))
        for how, target, need in found:
            exposed.setdefault(target.text, (target, need))
            hows.add(how)
        cases += count if found else 0
    if not exposed:
        return None
    spots = sorted(target.spot for target, _ in exposed.values())
    own = [spot for spot in spots if spot.path == test.where.path and spot.line in test.lines]
    where = locate(own[0] if own else test.where)
    related = dict.fromkeys(map(locate, [test.where] * (test.where.owner != MODULE) + spots))
    verb = "runs code on" if UseKind.RUNS in hows else "uses"
    what = " or ".join(dict.fromkeys(need.what for _, need in exposed.values()))
    if hows == {UseKind.BUILDS}:
        verb, what = "builds for", "its toolkit"
    return AuditFinding(
        Kind.UNGUARDED_TARGET,
        where,
        f"{test.where.owner}: {', '.join(sorted(exposed))}",
        f"{test.where.owner} {verb} {', '.join(map(repr, exposed))} with no mark or guard for {what}",
        _remedy(test, {text: need for text, (_, need) in exposed.items()}, resolver),
        topic=test.where.owner,
        related=tuple(each for each in related if each != where),
        cases=exact(cases),
    )


def _exposed(uses: Sequence[Use]) -> list[tuple[UseKind, Spelled, Need]]:
    if any(use.how is UseKind.CONNECTS for use in uses):
        return []
    done = {(use.how, use.target.text) for use in uses if use.target}
    found = []
    for use in uses:
        if (target := use.target) and (need := need_of(target.text)):
            guards = use.guards | target.guards
            met = guards & {*need.met_by, target.text, SKIPPED, TOLERATED}
            if not met and _needs_it(
                use.how, {it for it in UseKind if (it, target.text) in done}, target, need
            ):
                found.append((use.how, target, need))
    return found


def _needs_it(how: UseKind, evidence: set[UseKind], target: Spelled, need: Need) -> bool:
    match how:
        case UseKind.ALLOCATES:
            return need.device
        case UseKind.HANDS_ON:
            return UseKind.READS not in evidence
        case UseKind.BUILDS:
            return kind_of(target.text) in _NEED_A_TOOLKIT and UseKind.READS not in evidence
        case UseKind.LISTS:
            return evidence == {UseKind.LISTS}
    return how is UseKind.RUNS


def _remedy(test: Trace, needs: dict[str, Need], resolver: SuiteTargetResolver) -> str:
    if test.where.owner == MODULE:
        return "move this code into a test with a mark or guard: it runs when pytest collects the file"
    marks = {}
    for text, need in needs.items():
        feature = resolver.newest_feature(text)
        marks[text] = f'pytest.mark.matrix_requires("{feature}")' if feature else need.mark
    # A mark on the whole test would also skip its other targets.
    kept = {use.target.text for use in uses_in(test.events) if use.target} - needs.keys()
    if len(set(marks.values())) == 1 and kept <= set(map(kind_of, needs)) - {"llvm"}:
        return f"add @{min(marks.values())}"
    if not needs.keys() <= iterated(test.events):
        moves = (f"the use of {text!r} to a test of its own with @{mark}" for text, mark in marks.items())
        return f"move {', and '.join(moves)}"
    if all(need.device for need in needs.values()):
        return "skip each target unless tvm.testing.device_enabled(target)"
    rows = (f"pytest.param({text!r}, marks={mark})" for text, mark in marks.items())
    return f"parametrize the test over its targets, with {' and '.join(rows)}"
