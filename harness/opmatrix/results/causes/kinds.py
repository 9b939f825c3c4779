"""Sorts the findings of one kernel's failed cases into kinds of fault."""

import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from opmatrix.base.checks import (
    CONDITION_CHECKS,
    ENDING_PATTERN,
    ORDINARY_CHECKS,
    OUTPUT_CHECKS,
    PLAIN_CHECKS,
    STAGE_PATTERN,
    VALUE_CHECKS,
)
from opmatrix.base.numerics import ROUNDING, STATED_ERRORS
from opmatrix.base.symptom import Symptom
from opmatrix.results.records import CaseResult

SIZE_GAP = 16
"""Errors whose sizes differ by this factor are taken to have different causes."""
SLIGHT = 2.0**-9
"""Roughly bfloat16's rounding error. A smaller error may be invisible in that dtype."""
_LAST_BITS = 4


class FaultKind(StrEnum):
    ORDINARY = "wrong values"
    SPECIAL = "wrong special values"
    CHOICE = "undeclared numerics"
    BEHAVIOUR = "misbehaviour"
    """A crash, an exception, a stray write, or anything else that is no wrong value."""
    NO_FINDING = "no finding"
    """A case failed with no failed check: a known failure is stale, or the reference failed."""


class Failure(NamedTuple):
    """A failed case, with those of its findings that have one cause."""

    case: CaseResult
    symptoms: list[Symptom]


def by_kind(cases: Sequence[CaseResult]) -> Iterator[tuple[FaultKind, list[Failure]]]:
    """Yield the failures of each kind. A case with unrelated findings is in several."""
    sizes: dict[str, list[float]] = defaultdict(list)
    for case in filter(_is_wrong_on_ordinary_inputs, cases):
        sizes[case.op].append(error_size(case.findings))
    usual = {op: statistics.median(each) for op, each in sizes.items()}
    sorted_out = [
        (case, symptom, _kind(case, symptom, usual.get(case.op)))
        for case in cases
        for symptom in case.findings
    ]
    linked = _linked_inputs(
        [(case, symptom) for case, symptom, kind in sorted_out if kind is FaultKind.SPECIAL]
    )
    roundings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for case, symptom, _ in (each for each in sorted_out if each[2] is FaultKind.CHOICE):
        roundings[case.op, _family(case)] |= symptom.explained_by.keys() & ROUNDING
    buckets: dict[tuple[FaultKind, Hashable], dict[int, Failure]] = defaultdict(dict)
    for case, symptom, kind in sorted_out:
        name = linked[case.op, symptom.input_kind] if kind is FaultKind.SPECIAL else None
        own = buckets[
            kind,
            _choice(symptom, roundings[case.op, _family(case)])
            if kind is FaultKind.CHOICE
            else (case.op, name, _act(symptom)),
        ]
        own.setdefault(id(case), Failure(case, [])).symptoms.append(symptom)
    for case in (each for each in cases if not each.findings):
        cause = case.stale[0].partition(": ")[2] if case.stale else _gist(case.reason)
        buckets[FaultKind.NO_FINDING, cause][id(case)] = Failure(case, [])
    return ((kind, list(failures.values())) for (kind, _), failures in buckets.items())


def error_size(symptoms: Sequence[Symptom]) -> float:
    """How far a case is off on ordinary inputs, as a share of its largest result. Garbage counts as 1."""
    plain = [each for each in symptoms if each.check in ORDINARY_CHECKS] or symptoms
    sizes = (
        1.0 if it.of_largest is None or set(it.holds) - {"finite", "0"} else it.of_largest for it in plain
    )
    return min(max(sizes, default=1.0), 1.0)


def _kind(case: CaseResult, symptom: Symptom, usual: float | None) -> FaultKind:
    """Classify a finding. `usual` is the operator's typical unexplained error on ordinary inputs, if any."""
    if symptom.check not in OUTPUT_CHECKS:
        return FaultKind.BEHAVIOUR
    if symptom.check in CONDITION_CHECKS:
        return FaultKind.CHOICE if symptom.explained_by else FaultKind.ORDINARY
    choices, ordinary = _named_choices(symptom), _is_wrong_on_ordinary_inputs(case)
    if usual is None:
        return FaultKind.CHOICE if choices else FaultKind.SPECIAL
    # A small error that nothing explains in float32 may pass for rounding or for flushing in 16 bits.
    last_bits = (symptom.ulps or _LAST_BITS + 1) <= _LAST_BITS and set(symptom.holds) <= {"finite", "0"}
    if set(choices).intersection(ROUNDING):
        size = error_size(case.findings)
        alike = size <= usual * SIZE_GAP and usual <= max(size, SLIGHT) * SIZE_GAP
        return FaultKind.ORDINARY if ordinary or alike else FaultKind.CHOICE
    if choices:
        return FaultKind.ORDINARY if last_bits and "finite" in symptom.holds else FaultKind.CHOICE
    return FaultKind.ORDINARY if ordinary or last_bits or symptom.explained_by else FaultKind.SPECIAL


def _named_choices(symptom: Symptom) -> list[str]:
    """Return the choices that explain a finding, unless it needs a stated error, which names no cause."""
    return [] if symptom.explained_by.keys() & STATED_ERRORS else list(symptom.explained_by)


def _choice(symptom: Symptom, rounding: Collection[str]) -> str:
    """Name the numerics that explain a finding. The operator's broadest `rounding` covers narrower ones."""
    if not symptom.explained_by.keys() & ROUNDING:
        return next(iter(symptom.explained_by))
    return max(rounding, key=ROUNDING.index)


def _family(case: CaseResult) -> str:
    """Return a case's dtype, with both 16-bit floats as one, since they share their rounding choices."""
    return re.sub(r".*16", "16", str(case.params.get("dtype")))


def _act(symptom: Symptom) -> tuple[str, str] | None:
    """Return a key that separates findings by their launch condition and by how the kernel misbehaved."""
    if symptom.check in VALUE_CHECKS:
        return None
    return symptom.check, "" if symptom.check in CONDITION_CHECKS else _gist(symptom.summary)


def _is_wrong_on_ordinary_inputs(case: CaseResult) -> bool:
    """Whether a case is wrong on ordinary inputs. Its faults on special inputs then count as that one."""
    return any(
        (each.check in PLAIN_CHECKS or each.input_kind == "normal") and not _named_choices(each)
        for each in case.findings
    )


def _linked_inputs(findings: Sequence[tuple[CaseResult, Symptom]]) -> dict[tuple[str, str], frozenset[str]]:
    """For each operator and kind of special input, the kinds that fail together with it in some case."""
    by_case: dict[tuple[int, str], set[str]] = defaultdict(set)
    for case, symptom in findings:
        by_case[id(case), case.op].add(symptom.input_kind)
    linked: dict[tuple[str, str], frozenset[str]] = {}
    for (_, op), own in by_case.items():
        together = frozenset(own).union(*(linked.get((op, each), ()) for each in own))
        linked |= {(op, each): together for each in together}
    return linked


def _gist(message: str) -> str:
    """Reduce a message to what stays the same from case to case."""
    if ending := re.search(ENDING_PATTERN, message):
        return ending[0]
    return re.sub(rf"{STAGE_PATTERN}|0x\w+|[-\d.,%()\[\] ]+|\bb?float|\bint", "", message)[:60]
