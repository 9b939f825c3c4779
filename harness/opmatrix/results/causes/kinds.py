"""Sorts the findings of one kernel's failed cases into kinds of fault."""

import re
from collections.abc import Hashable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from opmatrix.base.checks import PLAIN_CHECKS, VALUE_CHECKS
from opmatrix.base.numerics import ROUNDING, STATED_ERRORS
from opmatrix.base.symptom import Symptom
from opmatrix.results.records import CaseResult


class FaultKind(StrEnum):
    ORDINARY = "wrong values"
    SPECIAL = "wrong special values"
    CHOICE = "undeclared numerics"
    BEHAVIOUR = "misbehaviour"
    """A crash, an exception, a stray write, or anything else that is no wrong value."""
    NO_FINDING = "no finding"
    """A known failure is stale, or the reference failed."""


class Failure(NamedTuple):
    """A failed case, with those of its findings that have one cause."""

    case: CaseResult
    symptoms: Sequence[Symptom]


def by_kind(cases: Sequence[CaseResult]) -> Iterator[tuple[FaultKind, list[Failure]]]:
    """Yield the failures of each kind. A case with unrelated findings is in several."""
    buckets: dict[tuple[FaultKind, Hashable], dict[int, Failure]] = {}
    linked = _linked_inputs(cases)
    for case in cases:
        for key, symptom in _keyed(case, linked):
            earlier = buckets.setdefault(key, {}).get(id(case))
            symptoms = [*(earlier.symptoms if earlier else ()), *filter(None, [symptom])]
            buckets[key][id(case)] = Failure(case, symptoms)
    return ((kind, list(failures.values())) for (kind, _), failures in buckets.items())


def named_choices(symptom: Symptom) -> list[str]:
    """Return the choices that explain a finding, unless it needs a stated error, which names no cause."""
    return [] if symptom.explained_by.keys() & STATED_ERRORS else list(symptom.explained_by)


def _keyed(
    case: CaseResult, linked: dict[tuple[str, str], frozenset[str]]
) -> Iterator[tuple[tuple[FaultKind, Hashable], Symptom | None]]:
    if not case.findings:
        yield (
            (FaultKind.NO_FINDING, case.stale[0].partition(": ")[2] if case.stale else _gist(case.reason)),
            None,
        )
    ordinary = _is_wrong_on_ordinary_inputs(case)
    # One rounding choice can cause every finding of a case, though some would need only a narrower one.
    rounding = max(
        (it for each in case.findings for it in named_choices(each) if it in ROUNDING),
        default="",
        key=ROUNDING.index,
    )
    for symptom in case.findings:
        if symptom.check not in VALUE_CHECKS:
            yield (FaultKind.BEHAVIOUR, (case.op, symptom.check, _gist(symptom.summary))), symptom
        elif choices := named_choices(symptom):
            yield (FaultKind.CHOICE, rounding if set(choices) & set(ROUNDING) else choices[0]), symptom
        elif ordinary:
            yield (FaultKind.ORDINARY, case.op), symptom
        else:
            yield (FaultKind.SPECIAL, (case.op, linked[case.op, symptom.input_kind])), symptom


def _is_wrong_on_ordinary_inputs(case: CaseResult) -> bool:
    """Such a fault shows on special inputs too, in many guises, so all of them count as one."""
    return any(
        (each.check in PLAIN_CHECKS or each.input_kind == "normal") and not named_choices(each)
        for each in case.findings
    )


def _linked_inputs(cases: Sequence[CaseResult]) -> dict[tuple[str, str], frozenset[str]]:
    """For each operator and kind of special input, the kinds that fail together with it in some case."""
    linked: dict[tuple[str, str], frozenset[str]] = {}
    for case in (each for each in cases if not _is_wrong_on_ordinary_inputs(each)):
        own = {it.input_kind for it in case.findings if it.check in VALUE_CHECKS and not named_choices(it)}
        together = frozenset(own).union(*(linked.get((case.op, each), ()) for each in own))
        linked |= {(case.op, each): together for each in together}
    return linked


def _gist(message: str) -> str:
    """Reduce a message to what stays the same from case to case."""
    stage = r"\(?(on the inputs of the \w+ check|while building the kernel|while starting)\)?"
    if ending := re.search(r"SIG\w+|status \d+", message):
        return ending[0]
    return re.sub(rf"{stage}|0x\w+|[-\d.,%()\[\] ]+|\bb?float|\bint", "", message)[:60]
