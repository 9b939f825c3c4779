"""Finds the cases that an earlier run executed and a later run doesn't."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from opmatrix.base.errors import Location
from opmatrix.matrix.model import Case
from opmatrix.results.changes import Change, lost_cases
from opmatrix.results.findings.finding import AuditFinding, Kind
from opmatrix.results.results_reader import RecordedRun


def find_losses(
    base: Sequence[RecordedRun], runs: Sequence[RecordedRun], cases: Mapping[str, Case]
) -> Iterator[AuditFinding]:
    groups: dict[tuple[str, str, str, str], dict[str, Change]] = defaultdict(dict)
    for each in (it for it in lost_cases(base, runs) if not it.undrawn):
        record = each.record
        groups[record.id.partition("::")[0], record.target, each.run.group, each.remark][record.id] = each
    targets = {
        (name.partition("::")[0], it.declared.spelling): it.declared.where for name, it in cases.items()
    }
    for (matrix, target, group, fate), lost in groups.items():
        first = next(iter(lost.values()))
        there = Location(first.run.shown, first.run.line_numbers[first.record.id])
        declared = targets.get((matrix, target))
        yield AuditFinding(
            Kind.NO_LONGER_RUN,
            declared or there,
            subject=f"{matrix}: {target} on {group}",
            topic=target,
            targets=(target,),
            message=f"these cases of {target} ran on {group} in {first.run.shown}; now they are {fate}",
            remedy="restore the cases, their job or what its runner lost; if it is meant, take a later base",
            related=(there,) if declared else (),
            cases=len(lost),
            scope=Counter((it.record.op, str(it.record.params.get("dtype"))) for it in lost.values()),
            ids=tuple(lost),
        )


def repeated_runs(runs: Sequence[RecordedRun]) -> list[tuple[str, str]]:
    """Return the pairs of files that look like one run made twice, rather than parts of one run."""
    seen: dict[Hashable, str] = {}
    pairs = {
        (first, run.shown): None
        for run in runs
        for record in run.records
        if (first := seen.setdefault((record.id, run.group, run.header.attempt), run.shown)) != run.shown
    }
    return list(pairs)
