"""Formats a plan as text and as JSON."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opmatrix.base.styled import CAUTION, QUIET, Styled
from opmatrix.planning.estimate import Estimate
from opmatrix.planning.plan import Absence, Omitted, Plan, PlannedCase
from opmatrix.results.listing import host_json, host_line
from opmatrix.results.result import identifying_fields
from opmatrix.results.summary import counted, duration, plan_summary, scope, style_of, with_remarks

PLAN_VERSION = 1
_MOST_EXPLAINED = 20
_INDENT = 13


class PlanView(NamedTuple):
    """A plan, with the rest of what `opmatrix plan` says about it."""

    plan: Plan
    explained: bool
    """Whether the user asked about single cases, so that `plan.omitted` has all that are left out."""
    unnamed: Plan | None
    """If node ids name cases, the plan of the same options without those ids."""
    estimate: Estimate
    durations_file: str


def plan_text(view: PlanView, verbose: bool) -> list[str]:
    plan = view.plan
    headline = f"{counted(len(plan.cases), 'case')} in {scope(plan)} on {host_line(plan.host)}"
    if view.explained:
        cases = plan.with_omitted
        shown = cases if verbose or view.unnamed else cases[:_MOST_EXPLAINED]
        listed = list(_explanations(shown, view.unnamed))
        if more := len(cases) - len(shown):
            listed.append(Styled((f"and {more:,} more, which -v lists", QUIET)))
    else:
        listed = list(map(_case_line, plan.cases)) if verbose else []
    lines = with_remarks(with_remarks(listed, [headline]), plan_summary(plan))
    if view.estimate.measured or view.estimate.modelled:
        lines = with_remarks(lines, [_estimate_line(view)])
    return lines


def plan_json_lines(view: PlanView) -> Iterator[str]:
    """Yields one JSON document with a case on each line, so that a large plan is never in memory twice."""
    plan = view.plan
    head = {
        "version": PLAN_VERSION,
        "mode": plan.mode,
        "job": plan.job or None,
        "shard": plan.shard and str(plan.shard),
        "fingerprint": plan.fingerprint,
        "host": host_json(plan.host),
        "estimate": view.estimate._asdict(),
        "left_out": list(map(_omitted_json, plan.omitted)) if view.explained else None,
    }
    yield json.dumps({**head, "cases": []}).removesuffix("]}")
    for number, planned in enumerate(plan.cases, 1):
        yield json.dumps(_case_json(planned)) + ("," if number < len(plan.cases) else "")
    yield "]}"


def _explanations(cases: Iterable[PlannedCase | Omitted], unnamed: Plan | None) -> Iterator[str]:
    usually = {each.id: each for each in unnamed.with_omitted} if unnamed else {}
    for each in cases:
        yield _case_line(each)
        if reason := _reason(each):
            yield " " * _INDENT + reason
        if (usual := usually.get(each.id)) and _reason(usual) != reason:
            yield " " * _INDENT + f"if no case is named: {_reason(usual) or 'it runs here'}"


def _case_line(case: PlannedCase | Omitted) -> str:
    if isinstance(case, PlannedCase):
        word, style = case.status.value, style_of(case.status)
    else:
        word, style = case.absence.value, CAUTION if case.absence is Absence.NO_JOB else QUIET
    return Styled((word, style), " " * (_INDENT - len(word)), case.id)


def _reason(case: PlannedCase | Omitted) -> str:
    if isinstance(case, PlannedCase) and case.stand_in:
        return f"it is the same code as {case.stand_in}"
    return case.reason


def _estimate_line(view: PlanView) -> str:
    seconds, measured, modelled = view.estimate
    source = f"from {view.durations_file}"
    if not measured:
        source = "from the cost model, for an empty compile cache"
    elif modelled:
        source += f" for {counted(measured, 'case')} and the cost model for {modelled:,}"
    return f"estimated time: {duration(seconds)} on one core plus start-up, {source}"


def _case_json(planned: PlannedCase) -> dict[str, Any]:
    return identifying_fields(planned) | {
        "status": planned.status,
        "reason": planned.reason,
        "checks": planned.checks,
        "needs": sorted(planned.resolved.needs),
        "duplicate_of": planned.stand_in or None,
        "pinned": planned.case.pinned,
        "sources": list(map(str, planned.case.sources)),
    }


def _omitted_json(omitted: Omitted) -> dict[str, Any]:
    return {"id": omitted.id, "target": omitted.spelling, "status": omitted.absence, "reason": omitted.reason}
