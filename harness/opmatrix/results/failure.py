"""Writes the text that pytest shows for a failed case."""

import json
from collections.abc import Iterator, Sequence, Set

from opmatrix.base.checks import PLAIN_CHECKS, VALUE_CHECKS, Check, Happens, KnownFailure
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.causes.groups import explanation_of
from opmatrix.results.causes.wording import explained, titled
from opmatrix.results.findings.wording import joined
from opmatrix.results.records import CaseResult
from opmatrix.results.verdict import Verdict
from opmatrix.running.diagnosis.model import Diagnosis
from opmatrix.running.execution import Execution


def failure_text(
    planned: PlannedCase,
    verdict: Verdict,
    execution: Execution,
    diagnosis: Diagnosis,
    saved: Sequence[str],
    result: CaseResult,
    alone: Sequence[str],
    passes_alone: bool,
) -> str:
    """Returns a failed case's text. `alone` says what happened when the case ran again in a new worker."""
    case = planned.case
    by_check: dict[str, list[str]] = {}
    for finding in verdict.findings:  # only a check's first finding is shown in detail
        told = by_check.setdefault(finding.check, [])
        told += [f"also: {finding.summary}"] if told else [finding.summary, *finding.details]
    if by_check.keys() >= (PLAIN_CHECKS.intersection(execution.judged) or PLAIN_CHECKS):
        # A fault on all ordinary inputs shows on most special ones too, where it tells nothing new.
        for check in by_check.keys() & (VALUE_CHECKS - PLAIN_CHECKS):
            if len(kinds := dict.fromkeys(it.input_kind for it in result.findings if it.check == check)) > 2:
                by_check[check] = [f"fails too, on {joined(kinds)} inputs"]
    checks = ", ".join(by_check)
    headline = f"{checks}: {verdict.findings[0].summary}" if checks else "a known failure has passed"
    params = ", ".join(f"{name}: {_value(value)}" for name, value in json.loads(case.workload.params).items())
    shrinks = checks and not (passes_alone or planned.resolved.packed or planned.resolved.compile_only)
    fields: list[tuple[str, Sequence[str]]] = [
        ("case", [case.name, f"{case.workload.op} {{{params}}}", ", ".join(map(str, case.sources))]),
        ("target", [f"{case.declared.spelling}, resolved to {planned.resolved.target}"]),
        ("emulated", [" ".join(planned.resolved.emulator)] if planned.resolved.emulator else []),
        ("kernel", [str(planned.kernel.where), *filter(None, [execution.implementation])]),
        *by_check.items(),
        ("checked", execution.sampled.split("; ") if execution.sampled else []),
        *diagnosis_fields(diagnosis),
        ("explained", _explained(result)),
        *(("allowed", [f"{each.numerics}, by {each.where}"]) for each in execution.declared),
        *(
            ("known", [f"{each.check} fails too, as {each.where} expects: {each.reason}"])
            for each in {(it.entry, it.check): it for it in verdict.excuses}.values()
        ),
        *(
            ("beyond", [f"{each.where} excuses {each.check} only{_limits(each)}"])
            for each in planned.known
            if each.within and each.check in by_check
            if each in verdict.excuses or each.happens is Happens.ALWAYS or not each.bundled
        ),
        *(
            (
                "stale",
                [
                    f"{_stale(each, verdict)}, but {each.where} lists a known failure: {each.reason}",
                    "remove it, narrow it or lift it",
                ],
            )
            for each in {it.entry: it for it in reversed(verdict.stale)}.values()
        ),
        ("hint", list(_hints(planned, by_check.keys()))),
        ("kept", [str(execution.kept)] if execution.kept else []),
        ("saved", saved),
        ("repeat", [result.repeat]),
        ("shrink", ["the same, with 'opmatrix shrink' in place of 'pytest'"] if shrinks else []),
        ("alone", alone),
    ]
    return "\n".join([headline, "", *titled(fields)])


def _hints(planned: PlannedCase, failed: Set[str]) -> Iterator[str]:
    """Yield the reasons, other than a new bug, for which newcomers' cases often fail."""
    case, kernel = planned.case, planned.kernel
    if case.explored:
        yield "--matrix-explore generated this workload, so no row of the matrix has it"
    if not kernel.bundled and failed and (case.explored or failed & {Check.ERROR, Check.SIGNATURE}):
        yield "if the kernel isn't meant for this workload, decline it with supports= in its decorator"
    told = case.declared.bundled or any(each.bundled for each in planned.known)
    if kernel.bundled and failed & VALUE_CHECKS and not told:
        yield "this kernel is bundled; to excuse its library's known bugs, add a line such as 'include: tvm'"


def _explained(result: CaseResult) -> list[str]:
    symptoms = [each for each in result.findings if each.explained_by]
    whole = len(symptoms) == len(result.findings) and not result.stale
    return explained(explanation_of(symptoms), [result], whole)


def diagnosis_fields(diagnosis: Diagnosis) -> list[tuple[str, Sequence[str]]]:
    loaded = [f"{each.path}{each.version and f' ({each.version})'}" for each in diagnosis.libraries]
    return [*(("cause", [each]) for each in diagnosis.causes), ("stack", diagnosis.stack), ("loaded", loaded)]


def _stale(known: KnownFailure, verdict: Verdict) -> str:
    if any(each.check is known.check for each in verdict.excuses):
        match = f" with {' or '.join(map(repr, known.match))}" if known.match else ""
        return f"{known.check} didn't fail{match}{_limits(known)}"
    return f"{known.check} passed"


def _limits(known: KnownFailure) -> str:
    return f" within {' or '.join(map(str, known.within))}" if known.within else ""


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
