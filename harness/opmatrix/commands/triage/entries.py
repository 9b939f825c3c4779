"""Describes a group of failures as one known failure, which is as narrow as the results allow."""

import re
from collections.abc import Iterator
from typing import Any

from opmatrix.base.checks import ENDING_PATTERN, STAGE_PATTERN, VALUE_CHECKS, Happens
from opmatrix.commands.triage.limits import is_gross, limits_of
from opmatrix.results.causes import wording
from opmatrix.results.causes.groups import FailureGroup
from opmatrix.results.causes.kinds import FaultKind
from opmatrix.results.causes.separators import Separator
from opmatrix.results.findings.wording import joined

_LEAST_FOR_A_PATTERN = 3
_LEAST_MATCH = 8


def why_unrecordable(group: FailureGroup) -> str:
    if group.kind is FaultKind.NO_FINDING:
        if group.smallest.stale:
            return "its known failure is stale; remove it, narrow it or lift it"
        return "nothing is known of the kernel, so no known failure can excuse it"
    if any(each.check in VALUE_CHECKS and not each.elements for each in group.symptoms):
        return "an earlier release wrote these results, without the sizes of the errors; run the cases again"
    return ""


def entry_of(group: FailureGroup, in_fast_mode: bool) -> dict[str, Any]:
    """Build the known failure for a group. `in_fast_mode` says whether a fast run showed the fault."""
    filters = list(_filters(group))
    # A fault that only some cases have may be missing from fast mode, unless a fast run has shown it.
    in_every_case = all(
        it.exact and (_is_trusted(group, it) or not it.compared) for it in group.separators.values()
    )
    entry: dict[str, Any] = {"where": filters, "check": wording.checks_of(group)}
    if group.kind is FaultKind.BEHAVIOUR:
        entry["match"] = _match(group)
        if all(kinds := sorted({each.input_kind for each in group.symptoms})):
            entry["input_kind"] = kinds
    else:
        entry["within"] = limits_of(group)
    entry["happens"] = (Happens.SOMETIMES if in_fast_mode or in_every_case else Happens.RARELY).value
    entry["reason"] = _reason(group, entry.get("match"))
    return entry


def _reason(group: FailureGroup, match: list[str] | None) -> str:
    ops = joined(group.separators)
    if group.kind is FaultKind.CHOICE:
        return f"{ops}: wrong unless {group.explanation.in_words}"
    (separator,) = group.separators.values()
    where = f", where {separator.words}" if separator.words and _is_trusted(group, separator) else ""
    rivals = " or ".join(separator.rivals) if where else ""
    doubt = rivals and f" (a guess: the results also fit {rivals}; confirm it with opmatrix shrink)"
    return f"{ops}{where}: {match[0] if match else wording.wrongness(group)}{doubt}"


def _filters(group: FailureGroup) -> Iterator[dict[str, Any]]:
    merged: dict[str, dict[str, Any]] = {}
    for op, separator in group.separators.items():
        cases = [each for each in group.cases if each.op == op]
        own: dict[str, Any] = {"target": wording.one_or_list(each.target for each in cases)}
        if not (separator.exact or _has_tight_limits(group)):
            # No pattern was found, and a wider entry would hide gross errors in the cases that pass.
            rows = {wording.flow(each.params): each.params for each in cases}
            yield from ({"op": op, **own, **row} for row in rows.values())
            continue
        own["dtype"] = wording.one_or_list(str(each.params.get("dtype")) for each in cases)
        for each in separator.conditions:
            if each.key == "arch" or _is_trusted(group, separator):
                earlier = own.get(each.key)
                both = isinstance(earlier, dict) and isinstance(each.value, dict)
                own[each.key] = earlier | each.value if both else each.value  # type: ignore[operator]
        merged.setdefault(wording.flow(own), {"op": [], **own})["op"].append(op)
    yield from (each | {"op": wording.one_or_list(each["op"])} for each in merged.values())


def _has_tight_limits(group: FailureGroup) -> bool:
    """Whether the entry's limits alone describe the fault, so that it can do without a filter on shapes."""
    return group.kind is FaultKind.SPECIAL or _is_slight(group)


def _is_slight(group: FailureGroup) -> bool:
    """Whether the group's errors are so small that chance decides which cases exceed the bound."""
    return bool(group.explanation) or (group.kind is FaultKind.ORDINARY and not is_gross(group))


def _is_trusted(group: FailureGroup, separator: Separator) -> bool:
    """Whether the pattern that separates failing from passing cases is reliable enough for the filter.

    If the seed or the CPU decides which cases fail, a pattern may fit them by chance.
    """
    if _is_slight(group) or not separator.exact:
        return False
    pattern = len(separator.conditions) == 1 and len(group.failures) >= _LEAST_FOR_A_PATTERN
    return pattern or group.kind is not FaultKind.SPECIAL


def _match(group: FailureGroup) -> list[str]:
    """Choose the entry's `match`: a crash's signal, or the longest text without numbers in all messages."""
    messages = [re.sub(f" {STAGE_PATTERN}", "\n", each.summary) for each in group.symptoms]
    if ending := re.search(ENDING_PATTERN, messages[0]):
        return [ending[0]]
    pieces = [each.strip(" :,([") for each in re.split(r"\n|\b\d[\w.,]*", messages[0])]
    shared = [piece for piece in pieces if len(piece) >= _LEAST_MATCH and all(piece in it for it in messages)]
    return [max(shared, key=len)] if shared else sorted({each.partition("\n")[0] for each in messages})
