"""Derives the `within` of a known failure from the wrong elements that a group's cases had."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from opmatrix.base.checks import ORDINARY_CHECKS
from opmatrix.base.numerics import ROUNDING, STATED_ERRORS
from opmatrix.base.symptom import NOT_INFINITE, NOT_NAN, Symptom, rounded_up
from opmatrix.results.causes.conditions import block_size
from opmatrix.results.causes.groups import FailureGroup, explanation_of
from opmatrix.results.causes.kinds import FaultKind, error_size
from opmatrix.results.causes.wording import flow, one_or_list

_Limit = dict[str, Any]
_Place = tuple[str, int | str, int]
"""`first` or `last`, an axis, and a count of indices."""
_MARGIN = 2
"""Another seed may give a somewhat larger error than this one did."""
_GROSS_MARGIN = 3
_SLIGHT = 2.0**-6
_VERY_STEADY = 4
_STEADY = 32
"""Errors count as relative if, in ULPs, the worst is at most this many times the typical one."""
_ALIKE = 8
_MOST_AT_AN_END = 64
_ANYTHING = ["finite", "inf", "-inf", "nan"]
_REFERENCES = {NOT_NAN: "nan", NOT_INFINITE: ["-inf", "inf"]}


def limits_of(group: FailureGroup) -> list[_Limit]:
    if group.kind is FaultKind.CHOICE:
        choices = group.explanation.choices
        kinds = {} if choices.keys() & ROUNDING else {"input_kind": _kinds(group.symptoms)}
        return [kinds | choices]
    place = _place(group)
    by_dtype: dict[str, list[Symptom]] = defaultdict(list)
    for case, symptoms in group.failures:
        by_dtype[str(case.params.get("dtype"))] += symptoms
    if is_gross(group) and not _is_steady(
        [it for it in group.symptoms if it.check in ORDINARY_CHECKS], _VERY_STEADY
    ):
        return list(_of_garbage(group.symptoms, place))
    limits = list(_of_values([each for each in group.symptoms if not _is_flushed_too(each)], place))
    sized: dict[str, tuple[_Limit, list[str]]] = {}
    for dtype, symptoms in by_dtype.items():
        for limit in (*_of_sizes(symptoms, dtype, place), *_beside_flushing(symptoms)):
            sized.setdefault(flow(limit), (limit, []))[1].append(dtype)
    for limit, dtypes in sized.values():
        limits.append(
            limit if len(dtypes) == len(by_dtype) else {"where": {"dtype": one_or_list(dtypes)}} | limit
        )
    return limits


def is_gross(group: FailureGroup) -> bool:
    """Whether some case is wrong on ordinary inputs by more than a few roundings of any dtype."""
    return (
        group.kind is FaultKind.ORDINARY and max(error_size(it.symptoms) for it in group.failures) > _SLIGHT
    )


def _is_steady(symptoms: Sequence[Symptom], ratio: int) -> bool:
    """Whether the errors are in proportion to their references, so that all are about as many ULPs."""
    sized = [(each.ulps, each.typical_ulps) for each in symptoms if each.ulps and each.typical_ulps]
    return not sized or max(it for it, _ in sized) <= ratio * statistics.median(it for _, it in sized)


def _of_garbage(symptoms: Sequence[Symptom], place: _Place | None) -> Iterator[_Limit]:
    """Yield the limits of a fault such as a lost term, whose size on one kind of input is mostly chance."""
    plain = [each for each in symptoms if each.check in ORDINARY_CHECKS]
    special = [each for each in symptoms if each.check not in ORDINARY_CHECKS]
    yield from _of_values(plain, place)
    yield from _beside_flushing(plain)
    if sized := list(filter(_is_sized, plain)):
        name = "of_largest" if max(each.of_largest or 0 for each in sized) <= 2**10 else "absolute"
        size = rounded_up(_GROSS_MARGIN * max(getattr(each, name) or 1e-60 for each in sized))
        yield {"input_kind": _kinds(sized), **_as_limit(place), name: size}
    for limit in _of_values(special, place, sized_too=True):
        # With arbitrary values in place of NaN or infinity, any other may turn up on the next seed.
        arbitrary = limit["reference"] != "finite" and limit["output"] != 0 and "finite" in limit["output"]
        yield (
            limit
            | {"input_kind": _kinds(special)}
            | ({"output": _ANYTHING + ["unwritten"] * ("unwritten" in limit["output"])} if arbitrary else {})
        )


def _kinds(symptoms: Sequence[Symptom]) -> str | list[str]:
    return one_or_list(each.input_kind for each in symptoms)


def _is_sized(symptom: Symptom) -> bool:
    """Whether some wrong elements hold arbitrary finite values, so that only an error size can limit them."""
    return symptom.fault not in _REFERENCES and "finite" in symptom.holds and not _is_flushed_too(symptom)


def _is_flushed_too(symptom: Symptom) -> bool:
    """Whether flushing explains some of the wrong elements, whose errors would distort the measured sizes."""
    return "subnormals" in symptom.explained_by and "0" in symptom.holds


def _beside_flushing(symptoms: Sequence[Symptom]) -> Iterator[_Limit]:
    if own := list(filter(_is_flushed_too, symptoms)):
        choices = explanation_of(own).choices
        sizes = {key: rounded_up(_MARGIN * choices[key]) for key in STATED_ERRORS if key in choices}
        yield {"input_kind": _kinds(own)} | choices | sizes


def _of_values(
    symptoms: Sequence[Symptom], place: _Place | None, sized_too: bool = False
) -> Iterator[_Limit]:
    """Yield limits for the elements that hold one of a few values, or whose reference isn't finite."""
    alike: dict[tuple[str, bool], list[tuple[Symptom, set[str]]]] = defaultdict(list)
    for each in symptoms:
        if held := set(each.holds) - (
            {"finite", "0", "lowest"} if _is_sized(each) and not sized_too else set()
        ):
            fault = each.fault if each.fault in _REFERENCES else ""
            alike[fault, _lies_at(each, place)].append((each, held))
    for (fault, placed), members in alike.items():
        values = {value for _, held in members for value in held}
        values -= {"0", "lowest"} if "finite" in values else set()
        yield {
            "input_kind": _kinds([each for each, _ in members]),
            "reference": _REFERENCES.get(fault, "finite"),
            **_as_limit(place if placed else None),
            "output": 0 if values == {"0"} else one_or_list(values),
        }


def _of_sizes(symptoms: Sequence[Symptom], dtype: str, place: _Place | None) -> Iterator[_Limit]:
    """Yield limits on the size of the errors. Kinds of input with similar errors share a limit."""
    by_kind: dict[tuple[str, bool], list[Symptom]] = defaultdict(list)
    for each in filter(_is_sized, symptoms):
        by_kind[each.input_kind, _lies_at(each, place)].append(each)
    measured = sorted((placed, *_measure(own, dtype), kind) for (kind, placed), own in by_kind.items())
    while measured:
        placed, name, least, _ = measured[0]
        own = [each for each in measured if each[:2] == (placed, name) and each[2] <= _ALIKE * least]
        measured = measured[len(own) :]
        kinds = {"input_kind": one_or_list(kind for *_, kind in own)}
        yield kinds | _as_limit(place if placed else None) | {name: rounded_up(_MARGIN * own[-1][2])}


def _measure(symptoms: Sequence[Symptom], dtype: str) -> tuple[str, float]:
    """Choose the measure in which these errors vary least, and return it with the largest of them."""

    def sizes(name: str) -> list[float]:
        return [getattr(each, name) or 1e-60 for each in symptoms]

    if _is_steady(symptoms, _STEADY) and "int" not in dtype:
        return "ulps", max(sizes("ulps"))
    spread = {name: max(sizes(name)) / min(sizes(name)) for name in ("of_largest", "absolute")}
    if max(sizes("of_largest")) > 2**10:  # the references are all zero, or nearly
        del spread["of_largest"]
    name = min(spread, key=spread.__getitem__)
    return name, max(sizes(name))


def _place(group: FailureGroup) -> _Place | None:
    """Find the end of an axis, such as a vector's tail, that holds all wrong elements on ordinary inputs."""
    plain = [each for each in group.symptoms if each.check in ORDINARY_CHECKS]
    block = max((block_size(each) for it in group.separators.values() for each in it.conditions), default=0)
    found: list[tuple[float, _Place]] = []
    axes: tuple[int | str, ...] = (-1, -2, -3, -4, "flat")
    for end, axis in ((end, axis) for end in ("last", "first") for axis in axes):
        if plain and all(reaches := [_reach(each, end, axis) for each in plain]):
            count = max(each[0] for each in reaches if each)
            longer = [each[1] for each in reaches if each and each[1] > 2 * count]
            if count <= _MOST_AT_AN_END and len(longer) > 1:
                # A remainder that these cases didn't have may leave a longer tail.
                found.append(
                    (count / max(longer) * (1 + (axis == "flat")), (end, axis, max(count, block - 1)))
                )
    return min(found, key=lambda each: each[0])[1] if found else None


def _reach(symptom: Symptom, end: str, axis: int | str) -> tuple[int, int] | None:
    """Return how far from one end of an axis the wrong elements lie, and the axis's extent."""
    if isinstance(axis, int) and -axis > len(symptom.shape):
        return None
    extent = symptom.shape[axis] if isinstance(axis, int) else math.prod(symptom.shape)
    first, last = symptom.span[axis - 1 if isinstance(axis, int) else -1]
    return extent - first if end == "last" else last + 1, extent


def _lies_at(symptom: Symptom, place: _Place | None) -> bool:
    reach = place and _reach(symptom, *place[:2])
    return bool(place and reach and reach[0] <= place[2])


def _as_limit(place: _Place | None) -> _Limit:
    return {place[0]: {place[1]: place[2]}} if place else {}
