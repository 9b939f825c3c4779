"""What a failed case shows."""

import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from opmatrix.checks import KnownFailure
from opmatrix.plan.model import Plan, PlannedCase
from opmatrix.verdict import Verdict

_INDENT = 11


def repeat_command(
    plan: Plan, planned: PlannedCase, targets: Sequence[str], seed: int, extra: Sequence[str]
) -> str:
    """`--matrix-resolve` pins the code: a machine that can't run exactly it fails rather than run its own.

    `targets` are the run's `--matrix-target` options, without which the case may not exist.
    """
    case = planned.case
    words = ["pytest", case.id]
    if path := plan.paths.get(case.matrix):
        words.append(f"--matrix={path}")
    words += [f"--matrix-target={target}" for target in targets]
    words += [f"--matrix-resolve={planned.resolved.target}", f"--matrix-seed={seed}", *extra]
    return " ".join(map(_quoted, words))


def failure_text(
    planned: PlannedCase, verdict: Verdict, kept: Path | None, saved: Sequence[str], repeat: str
) -> str:
    case = planned.case
    by_check: dict[str, list[str]] = {}
    for finding in verdict.findings:  # the details of a check's first finding stand for the rest
        told = by_check.setdefault(finding.check, [])
        told += [f"also: {finding.summary}"] if told else [finding.summary, *finding.details]
    checks = ", ".join(by_check)
    headline = f"{checks}: {verdict.findings[0].summary}" if checks else "a known failure has passed"
    params = ", ".join(f"{name}: {_value(value)}" for name, value in json.loads(case.workload.params).items())
    fields: list[tuple[str, Sequence[str]]] = [
        ("case", [case.name, f"{case.workload.op} {{{params}}}", ", ".join(map(str, case.sources))]),
        ("target", [f"{case.declared.spelling}, resolved to {planned.resolved.target}"]),
        ("kernel", [str(planned.implementation and planned.implementation.where)]),
        *by_check.items(),
        *(
            ("known", [f"{each.check} fails too, as {each.where} expects: {each.reason}"])
            for each in verdict.excuses
        ),
        *(
            (
                "stale",
                [
                    f"{_stale(each, verdict)}, but {each.where} lists a known failure: {each.reason}",
                    "remove it, narrow it or lift it",
                ],
            )
            for each in verdict.stale
        ),
        *([("kept", [str(kept)])] if kept else []),
        ("saved", saved),
        ("repeat", [repeat]),
        ("shrink", ["the same, with 'opmatrix shrink' in place of 'pytest'"] if checks else []),
    ]
    return "\n".join([headline, "", *titled(fields)])


def _stale(known: KnownFailure, verdict: Verdict) -> str:
    if any(each.check is known.check for each in verdict.excuses):
        return f"{known.check} didn't fail with {' or '.join(map(repr, known.match))}"
    return f"{known.check} passed"


def titled(fields: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    return [
        (title if index == 0 else "").ljust(_INDENT) + line
        for title, body in fields
        for index, line in enumerate(body)
    ]


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _quoted(word: str) -> str:
    option, equals, value = word.partition("=")
    return f"{option}={shlex.quote(value)}" if word.startswith("--") and equals else shlex.quote(word)
