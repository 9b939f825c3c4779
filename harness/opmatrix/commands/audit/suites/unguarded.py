"""Finds tests that need hardware and don't say so."""

from collections.abc import Iterator

from opmatrix.commands.audit.suites.events import (
    MODULE,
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
    cases = [(found, count) for events, count in test.cases if (found := [*_exposed(uses_in(events))])]
    if not (exposed := [each for found, _ in cases for each in found]):
        return None
    hows, needs = {how for how, _, _ in exposed}, {target.text: need for _, target, need in exposed}
    spots = sorted({target.text: target.spot for _, target, _ in reversed(exposed)}.values())
    own = [spot for spot in spots if spot.path == test.where.path and spot.line in test.lines]
    where = locate(own[0] if own else test.where)
    related = dict.fromkeys(map(locate, [test.where] * (test.where.owner != MODULE) + spots))
    verb = "runs code on" if UseKind.RUNS in hows else "uses"
    what = " or ".join(dict.fromkeys(need.what for need in needs.values()))
    if hows == {UseKind.BUILDS}:
        verb, what = "builds for", "its toolkit"
    return AuditFinding(
        Kind.UNGUARDED_TARGET,
        where,
        f"{test.where.owner}: {', '.join(sorted(needs))}",
        f"{test.where.owner} {verb} {', '.join(map(repr, needs))} with no mark or guard for {what}",
        _remedy(test, needs, resolver),
        topic=test.where.owner,
        related=tuple(each for each in related if each != where),
        cases=exact(sum(count for _, count in cases)),
    )


def _exposed(uses: list[Use]) -> Iterator[tuple[UseKind, Spelled, Need]]:
    done = {(use.how, use.target and use.target.text) for use in uses}
    for use in () if (UseKind.CONNECTS, None) in done else uses:
        if (target := use.target) and (need := need_of(target.text)):
            met = (use.guards | target.guards) & {*need.met_by, target.text, SKIPPED, TOLERATED}
            evidence = {how for how in UseKind if (how, target.text) in done}
            needed = {
                UseKind.RUNS: True,
                UseKind.ALLOCATES: need.device,
                UseKind.HANDS_ON: UseKind.READS not in evidence,
                UseKind.BUILDS: kind_of(target.text) in _NEED_A_TOOLKIT and UseKind.READS not in evidence,
                UseKind.LISTS: evidence == {UseKind.LISTS},
            }
            if not met and needed.get(use.how):
                yield use.how, target, need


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
