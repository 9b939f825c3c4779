"""Builds a case's result from its plan, and from what its worker reported."""

import json
from collections.abc import Iterator
from typing import Any

from opmatrix.api.code import Reuse
from opmatrix.base.checks import VALUE_CHECKS, Happens
from opmatrix.base.numerics import Declaration, Numerics
from opmatrix.base.outcome import Outcome
from opmatrix.base.picture import Picture
from opmatrix.base.symptom import Symptom
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.records import Allowed, CaseResult, Sighting
from opmatrix.results.verdict import Verdict
from opmatrix.running.execution import Execution


def identifying_fields(planned: PlannedCase) -> dict[str, Any]:
    """The keys that say which case this is, both in a results file and in `opmatrix plan --json`."""
    case = planned.case
    return {
        "id": case.id,
        "op": case.workload.op,
        "params": json.loads(case.workload.params),
        "target": case.declared.spelling,
        "resolved": str(planned.resolved.target),
    }


def result_of(planned: PlannedCase, execution: Execution, verdict: Verdict) -> CaseResult:
    reasons = {
        Outcome.FAILED: "; ".join(f"{each.check}: {each.summary}" for each in verdict.findings)
        or "a known failure has passed",
        Outcome.KNOWN_FAILURE: "; ".join(dict.fromkeys(map(str, verdict.excuses))),
        Outcome.COMPILED: planned.resolved.compile_only or "its backend built it, and can't launch it here",
        Outcome.UNSUPPORTED: execution.declined,
    }
    passed = VALUE_CHECKS.intersection(execution.judged) - {
        each.check for each in verdict.excuses if not each.within
    }
    emulator = " ".join(planned.resolved.emulator) if execution.launched else ""
    reuse, workload = execution.reuse or Reuse(), planned.case.workload
    pictures: dict[str, Picture] = {}
    for finding in verdict.findings:
        if finding.picture:
            pictures.setdefault(finding.check, finding.picture)
    return CaseResult(
        **identifying_fields(planned),
        outcome=verdict.outcome,
        reason=reasons.get(verdict.outcome, ""),
        explored=planned.case.explored,
        executed=execution.launched and (verdict.outcome is not Outcome.KNOWN_FAILURE or bool(passed)),
        emulated=bool(emulator),
        emulator=emulator,
        checks=execution.judged,
        sampled=execution.sampled,
        implementation=execution.implementation,
        libraries=dict(execution.libraries),
        threads=execution.threads,
        cached=bool(reuse.found),
        cache_asked=reuse.found is not None,
        cache_problem=reuse.problem,
        cache_outsider=reuse.outsider,
        seconds=round(execution.seconds, 4),
        stale=tuple(dict.fromkeys(map(str, verdict.stale))),
        pictures=pictures,
        traits=dict(workload.traits),
        size=workload.elements + workload.products,
        findings=tuple(each.symptom or Symptom(each.check, each.summary) for each in verdict.findings),
        numerics=tuple(_allowed(each, execution.used) for each in execution.declared),
        intermittent=tuple(dict.fromkeys(_sightings(verdict))),
    )


def _allowed(declaration: Declaration, used: Numerics) -> Allowed:
    choices = declaration.numerics.choices
    own = tuple(key for key in choices if key in used.choices)
    return Allowed(choices, own, declaration.reason, str(declaration.where), declaration.bundled)


def _sightings(verdict: Verdict) -> Iterator[Sighting]:
    for each in (*verdict.excuses, *verdict.absent):
        if each.happens is not Happens.ALWAYS:
            yield Sighting(str(each.where), each.reason, each.happens, each.matrices, each in verdict.excuses)
