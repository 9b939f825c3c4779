"""Puts a group of failures into words, the same in the terminal, in Markdown and on the page."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from opmatrix.base.checks import ORDINARY_CHECKS, Check
from opmatrix.base.numerics import Numerics
from opmatrix.base.styled import BAD, Styled
from opmatrix.base.symptom import ORDINARY, Symptom
from opmatrix.results.causes.groups import FailureGroup
from opmatrix.results.causes.kinds import FaultKind
from opmatrix.results.findings.wording import joined
from opmatrix.results.records import CaseResult
from opmatrix.results.summary import counted

Fields = list[tuple[str, Sequence[str]]]
_INDENT = 11
_NOT_TEXT = re.compile(r"(?i)true|false|null|yes|no|on|off|y|n")


def title_of(group: FailureGroup) -> str:
    """Name the cases, as in "matmul, where n is not a multiple of 8 (18 cases)"."""
    separators, count = group.separators.values(), len(group.failures)
    ops, shared = joined(list(group.separators)), {each.words for each in separators}
    if len(shared) > 1:
        return f"{ops} ({counted(count, 'case')})"
    passing, words = sum(each.passing for each in separators), shared.pop()
    cases = f"{count:,} of {count + passing:,} cases" if passing else counted(count, "case")
    everywhere = ", in every case that could show it" * (count > 1 and not passing)
    return f"{ops}{f', where {words}' if words else everywhere} ({cases})"


def fault(group: FailureGroup) -> str:
    """Say what goes wrong. If it only does so under conditions, name that of the smallest case."""
    conditions = {each.condition for each in group.symptoms}
    if not (conditions and all(conditions)):
        return _fault(group)
    own = next(it.condition for case, found in group.failures if case is group.smallest for it in found)
    return f"{_fault(group)}, {'for example ' * (len(conditions) > 1)}{own}"


def _fault(group: FailureGroup) -> str:
    symptoms = group.symptoms
    if group.kind is FaultKind.NO_FINDING:
        return "; ".join([group.smallest.reason, *group.smallest.stale[:1]])
    if group.kind is FaultKind.BEHAVIOUR:
        kinds = [each.input_kind for each in symptoms if each.input_kind not in {"", ORDINARY}]
        only = f", only on {joined(kinds)} inputs" if len(kinds) == len(symptoms) else ""
        return f"{symptoms[0].check}: {symptoms[0].summary}{only}"
    leading, text = _leading(group), f"{', '.join(checks_of(group))}: {wrongness(group)}"
    if any("unwritten" in each.holds for each in leading):
        text += ", with elements that were never written"
    if sizes := [
        each.ulps for each in leading if each.ulps and "int" not in str(group.smallest.params.get("dtype"))
    ]:
        text += f", by up to {max(sizes):.3g} ULP{'s' * (max(sizes) != 1)}"
    return text


def wrongness(group: FailureGroup) -> str:
    """Name the faults in the values and their inputs, as in "should be NaN on NaN inputs"."""
    leading = _leading(group)
    faults, kinds = dict.fromkeys(each.fault for each in leading), (each.input_kind for each in leading)
    return f"{' or '.join(faults)} on {joined(kinds)} inputs"


def _leading(group: FailureGroup) -> list[Symptom]:
    return [each for each in group.symptoms if each.check in ORDINARY_CHECKS] or group.symptoms


def checks_of(group: FailureGroup) -> list[str]:
    return [each.value for each in Check if any(each == it.check for it in group.symptoms)]


def fields(group: FailureGroup) -> Fields:
    """Return what is shown under a group's title."""
    separators = group.separators
    differ = len({each.words for each in separators.values()}) > 1
    return [
        ("target", [", ".join(group.targets)]),
        ("where", [f"{op}: {each.words}" for op, each in separators.items() if differ and each.words]),
        (
            "also fits",
            [] if len(separators) > 1 else [it for each in separators.values() for it in each.rivals],
        ),
        ("fault", [fault(group)]),
        ("explained", explained(group.explanation, group.cases, whole=_explains_all(group))),
        ("smallest", [group.smallest.id]),
        ("repeat", list(filter(None, [group.smallest.repeat]))),
    ]


def _explains_all(group: FailureGroup) -> bool:
    return all(
        len(each.symptoms) == len(each.case.findings) and not each.case.stale for each in group.failures
    )


def explained(numerics: Numerics, cases: Sequence[CaseResult], whole: bool) -> list[str]:
    """Say which numerics would allow these findings. `whole` means that their cases have no other finding."""
    if not numerics:
        return []
    where = {
        "op": one_or_list(each.op for each in cases),
        "target": one_or_list(each.target for each in cases),
        "dtype": one_or_list(str(each.params.get("dtype")) for each in cases),
    }
    entry = flow({"where": where, **numerics.choices, "reason": "say why"})
    subject = "It passes" if whole else "That part passes"
    return [
        f"{subject} if {numerics.in_words}. If that is by design, add this to {rules_file(cases)}:",
        "numerics:",
        f"  - {entry}",
    ]


def rules_file(cases: Sequence[CaseResult]) -> str:
    """Name the nearest file in which an entry reaches all these cases."""
    first, *others = (each.rules_in for each in cases)
    return next((file for file in first if all(file in each for each in others)), "your matrix")


def one_or_list(values: Iterable[str]) -> str | list[str]:
    distinct = sorted(set(values))
    return distinct if len(distinct) > 1 else distinct[0]


def flow(value: object) -> str:
    """Write a value as one line of YAML."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{flow(key)}: {flow(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str) and re.fullmatch(r"-?[A-Za-z]([\w .=+/-]*[\w.])?", value, re.ASCII):
        return json.dumps(value) if _NOT_TEXT.fullmatch(value) and value != "n" else value
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)
    return json.dumps(value)


def titled(parts: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    return [
        (name if index == 0 else "").ljust(_INDENT) + line
        for name, body in parts
        for index, line in enumerate(body)
    ]


def group_lines(groups: Sequence[FailureGroup]) -> list[str]:
    """List the groups for a terminal."""
    failed = len({id(case) for each in groups for case in each.cases})
    lines = (
        [f"{counted(failed, 'failed case')}, with {counted(len(groups), 'likely cause')}"] if groups else []
    )
    for number, group in enumerate(groups, 1):
        lines += [
            "",
            Styled((f"{number}. {title_of(group)}", BAD)),
            *(f"   {each}" for each in titled(fields(group))),
        ]
    return lines
