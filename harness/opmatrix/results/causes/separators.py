"""Finds what separates the failing cases of one operator from its passing ones."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opmatrix.results.causes.conditions import Condition, conditions_of
from opmatrix.results.records import CaseResult

_MOST_CONDITIONS = 3
_MOST_PARTS = 3
_MOST_TRIED = 60
_DEAREST_TO_SPLIT_BY = 4.25
_DEAREST_FOR_ONE_CASE = 3


@dataclass(frozen=True)
class Separator:
    """Conditions that every failing case meets."""

    conditions: tuple[Condition, ...]
    passing: int
    """How many passing cases meet the conditions too."""
    compared: int
    """How many passing cases there were to compare with."""
    rivals: tuple[str, ...] = ()
    """Other conditions, about as plausible, that fit these cases just as well."""

    @property
    def exact(self) -> bool:
        return not self.passing

    @property
    def words(self) -> str:
        return " and ".join(each.words for each in self.conditions)


def separator(failing: Sequence[CaseResult], passing: Sequence[CaseResult]) -> Separator:
    """Find the fewest and simplest conditions that leave out all the passing cases, or else most of them."""
    if not passing:
        return Separator((), 0, 0)
    failed, passed = _masks(failing, passing)
    alike: dict[int, list[Condition]] = defaultdict(list)
    for each in conditions_of([*failing, *passing], len(failing)):
        if each.cases & failed == failed and each.cases & passed != passed:
            alike[each.cases].append(each)
    candidates = [first for first, *_ in alike.values()][:_MOST_TRIED]
    shapes = len({str(each.params | {"dtype": ""}) for each in failing})
    candidates = [each for each in candidates if shapes > 1 or each.cost < _DEAREST_FOR_ONE_CASE]
    # Enough conditions can single out any few cases, so each further one needs more failures behind it.
    for count in range(1, min(_MOST_CONDITIONS, 1 + len(failing) // 2) + 1):
        groups = itertools.combinations(candidates, count)
        if exact := [each for each in groups if not _met(each, passed) and _fit_one_filter(each)]:
            best = min(exact, key=lambda it: sum(each.cost for each in it))
            rivals = [
                it.words for it in alike[best[0].cases][1:3] if it.cost < best[0].cost + 1 and count == 1
            ]
            return Separator(best, 0, len(passing), tuple(rivals))
    chosen: list[Condition] = []
    for each in candidates:
        halves = 2 * _met([*chosen, each], passed).bit_count() <= _met(chosen, passed).bit_count()
        if (
            halves
            and each.cost < _DEAREST_TO_SPLIT_BY
            and len(chosen) < 2
            and _fit_one_filter([*chosen, each])
        ):
            chosen.append(each)
    return Separator(tuple(chosen), _met(chosen, passed).bit_count(), len(passing))


def split(failing: Sequence[CaseResult], passing: Sequence[CaseResult]) -> list[list[int]]:
    """Divide the failing cases' indices into parts that each have a plain trigger, or else give one part."""
    failed, passed = _masks(failing, passing)
    conditions = conditions_of([*failing, *passing], len(failing))
    simple = [each for each in conditions if each.cost < _DEAREST_TO_SPLIT_BY]
    common = _met([it for it in simple if it.cases & failed == failed and it.cost < 2], passed)
    triggers = [each.cases & failed for each in simple if not each.cases & common]
    parts: list[list[int]] = []
    left = failed
    while left and triggers and len(parts) < _MOST_PARTS:
        if (part := max((each & left for each in triggers), key=int.bit_count)).bit_count() < 2:
            break
        parts.append([index for index in range(len(failing)) if part >> index & 1])
        left &= ~part
    return [list(range(len(failing)))] if left else parts


def _masks(failing: Sequence[CaseResult], passing: Sequence[CaseResult]) -> tuple[int, int]:
    return 2 ** len(failing) - 1, 2 ** len(passing) - 1 << len(failing)


def _met(conditions: Sequence[Condition], cases: int) -> int:
    for each in conditions:
        cases &= each.cases
    return cases


def _fit_one_filter(conditions: Sequence[Condition]) -> bool:
    """Whether the conditions can be written as one filter, in which each key may appear only once."""
    for one, other in itertools.combinations(conditions, 2):
        if one.key == other.key:
            if not (isinstance(one.value, dict) and isinstance(other.value, dict)):
                return False
            choosers = [(each.get("at"), each.get("per")) for each in (one.value, other.value)]
            if choosers[0] != choosers[1] or (one.value.keys() & other.value.keys()) - {"at", "per"}:
                return False
    return True
