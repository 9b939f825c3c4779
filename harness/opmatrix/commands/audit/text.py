"""Formats an audit as a table and as JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from opmatrix.base.errors import Location
from opmatrix.base.styled import CAUTION, GOOD, QUIET, Styled, aligned, heading
from opmatrix.commands.audit.model import Audit, AuditItem
from opmatrix.commands.audit.waste import Waste
from opmatrix.results.findings.comments import FORM
from opmatrix.results.findings.finding import Kind
from opmatrix.results.findings.wording import joined
from opmatrix.results.summary import counted, duration

JSON_VERSION = 1
_MOST_IDS = 3
_UNJUDGED = (
    "These tests take their targets from a list that the audit can't know. If it is TVM's default list, "
    "set TVM_TEST_TARGETS as your CI does."
)


def audit_text(audit: Audit, verbose: bool) -> list[str]:
    """Return the audit's lines. With `verbose` they include the accepted findings, and every case id."""
    items = audit.items if verbose else audit.open
    lines = [f"audited {'; '.join(audit.read)}; on {joined(audit.hosts)}", "", *_table(items, verbose)]
    remarks = [*(f"note: {each}" for each in audit.notes), *(f"failed: {each}" for each in audit.failures)]
    lines += [*remarks, ""] if remarks else []
    if audit.unjudged:
        lines += [_UNJUDGED, *(f"    {each}" for each in _some(audit.unjudged, verbose)), ""]
    accepted = len(audit.items) - len(audit.open)
    total = counted(len(audit.open), "finding") if audit.open else "no findings"
    if accepted:
        total += f", and {accepted:,} accepted{'' if verbose else ' (-v lists them)'}"
    if audit.unjudged:
        total += f", but the targets of {counted(len(audit.unjudged), 'test')} are unknown"
    lines.append(Styled((total, CAUTION if audit.open or audit.unjudged else GOOD)))
    if audit.open:
        lines.append(f"To accept one, write '{FORM}' on or above its line, or use --write-baseline.")
    return lines


def audit_json(audit: Audit) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "hosts": audit.hosts,
        "findings": [_item_json(each) for each in audit.open],
        "accepted": [_item_json(each) for each in audit.items if each.acceptance],
        "unjudged": audit.unjudged,
        "notes": audit.notes,
        "failures": audit.failures,
    }


def _table(items: Sequence[AuditItem], verbose: bool) -> list[str]:
    if not items:
        return []
    rows = [("where", "finding", "cases", "time wasted")]
    for item in items:
        finding = item.finding
        cases = "" if finding.cases is None else f"{finding.cases:,}"
        rows.append((str(finding.where), finding.kind, cases, _time(item.waste)))
    title, *heads = aligned(rows, right=[2])
    lines: list[str] = [heading(title)]
    for head, item in zip(heads, items, strict=True):
        lines += [
            Styled((head, QUIET if item.acceptance else CAUTION)),
            *(f"    {each}" for each in _details(item, verbose)),
            "",
        ]
    return lines


def _details(item: AuditItem, verbose: bool) -> list[str]:
    finding = item.finding
    lines = [finding.message, *([f"in: {_scope(finding.scope)}"] if finding.scope else [])]
    if finding.kind is Kind.REPEATED_TARGET and finding.ids:
        files = {each.partition("::")[0] for each in finding.ids}
        lines.append(f"it doubles {counted(len(finding.ids), 'test')} in {counted(len(files), 'file')}:")
    lines += _some(finding.ids, verbose)
    if item.acceptance:
        return [*lines, f"accepted at {item.acceptance.where}: {item.acceptance.reason}"]
    return [*lines, f"fix: {finding.remedy}"]


def _some(ids: Sequence[str], verbose: bool) -> list[str]:
    if verbose or len(ids) <= _MOST_IDS:
        return list(ids)
    return [*ids[:_MOST_IDS], f"and {len(ids) - _MOST_IDS:,} more (-v lists them)"]


def _scope(scope: Mapping[tuple[str, str], int]) -> str:
    """List operators with their dtypes, grouping the operators that have the same dtypes."""
    dtypes: dict[str, list[str]] = defaultdict(list)
    for op, dtype in sorted(scope):
        dtypes[op].append(dtype)
    ops: dict[str, list[str]] = defaultdict(list)
    for op, names in dtypes.items():
        ops[", ".join(names)].append(op)
    return "; ".join(f"{', '.join(each)} ({names})" for names, each in ops.items())


def _time(waste: Waste | None) -> str:
    if waste is None:
        return ""
    span = duration(waste.seconds)
    if waste.measured == waste.cases:
        return f"{span}, measured"
    return f"{span}, estimated{f' ({waste.measured:,} measured)' if waste.measured else ''}"


def _item_json(item: AuditItem) -> dict[str, Any]:
    finding, waste, acceptance = item.finding, item.waste, item.acceptance
    return {
        "kind": finding.kind,
        **_place(finding.where),
        "topic": finding.topic,
        "message": finding.message,
        "remedy": finding.remedy,
        "related": [_place(each) for each in finding.related],
        "cases": finding.cases,
        "operators": [
            {"op": op, "dtype": dtype, "cases": n} for (op, dtype), n in sorted(finding.scope.items())
        ],
        "ids": finding.ids,
        "seconds": waste and round(waste.seconds, 3),
        "estimated": waste and waste.measured < waste.cases,
        "accepted": acceptance and {"reason": acceptance.reason, **_place(acceptance.where)},
    }


def _place(where: Location) -> dict[str, Any]:
    return {"file": where.source, "line": where.line}
