"""Reads the `within` of a known failure, which gives the limits of its fault."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from opmatrix.base.checks import OUTPUT_CHECKS, Allowance
from opmatrix.base.errors import InputError
from opmatrix.matrix.document import Choices, Error, Filter, KnownFailureSection, Many, Text, Word
from opmatrix.matrix.yaml_tree import YamlMapping

_REAL = r"[-+]?((\d+(\.\d+)?|\.\d+)(e[-+]?\d+)?|inf)"
_BITS = r"0x[0-9a-f]{1,8}"
_SELECTORS = {"where", "input_kind", "inputs", "reference", "first", "last"}


def _numbers(value: object) -> str:
    """Check one number or range, and give it in the spelling that the oracle reads."""
    text = re.sub(r"(?<!\.)\.(?=inf|nan)", "", value.lower()) if isinstance(value, str) else ""
    ends = [each.strip() for each in text.split("..")]
    if ends in (["nan"], ["lowest"], ["finite"], ["unwritten"]):
        return ends[0]
    for pattern, read in ((_REAL, float), (_BITS, float.fromhex)):
        if len(ends) <= 2 and all(re.fullmatch(pattern, each) for each in ends):
            if read(ends[0]) > read(ends[-1]):
                raise ValueError("a range starts with its lower end")
            return "..".join(ends)
    raise ValueError(
        "expected a number, nan, inf, lowest, finite, bits such as 0x7FC0, or a range such as 0..1"
    )


_Numbers = Annotated[
    Many[Annotated[str, BeforeValidator(_numbers), WithJsonSchema({"type": ["string", "number"]})]],
    Field(min_length=1),
]
_Ends = dict[Annotated[str, Field(pattern=r"^(-?\d{1,2}|flat)$")], Annotated[int, Field(ge=1)]]


class Within(Choices):
    """The limits of a fault: which output elements may be wrong, and what they may hold."""

    what = "'within'"
    where: Filter = Field(None, description="Only in these of the entry's cases.")
    input_kind: Many[Text] = Field([], description="Only on these kinds of input, such as ordinary or NaN.")
    inputs: dict[str, _Numbers] = Field(
        {}, description="Only the elements whose own element of each named input is one of these numbers."
    )
    reference: _Numbers = Field([], description="Only the elements whose reference is one of these numbers.")
    first: _Ends = Field({}, description="Only so many of the first indices of each axis, or of `flat`.")
    last: _Ends = Field({}, description="Only so many of the last indices of each axis, or of `flat`.")
    output: _Numbers = Field([], description="An element may hold one of these numbers.")
    relative: Error = Field(0.0, description="An element may be off by this share of its reference.")
    of_largest: Error = Field(0.0, description="The same, as a share of the largest reference.")
    halved: Text | None = Field(
        None, description="This integer input may be halved, rounded to nearest even, and doubled."
    )
    nan_in_max: Word[Literal["drop", "restart"] | None] = Field(  # type: ignore[assignment]
        None, description="A maximum may ignore a NaN. With 'restart' it may lose other elements with it."
    )
    non_finite: Word[Literal["spread"] | None] = Field(
        None, description="A NaN or infinite input may also spoil the outputs next to its own."
    )


def read_allowances(entry: KnownFailureSection) -> Iterator[tuple[YamlMapping | None, Allowance]]:
    """Yield each alternative of an entry's limits, with the filter for its cases if it has one."""
    if "within" in entry.source and not entry.within:
        raise InputError(
            "'within' is empty, so anything would be excused; give limits", entry.source.at("within")
        )
    for check in (each for each in entry.check if entry.within and each not in OUTPUT_CHECKS):
        message = f"'within' limits wrong values, and the {check} check compares none; use 'match'"
        raise InputError(message, entry.source.at("within"))
    for within in map(Within.model_validate, entry.within):
        yield within.where, _allowance(within)


def _allowance(within: Within) -> Allowance:
    results = [name for name in Within.model_fields if name not in _SELECTORS]
    if not any(getattr(within, name) for name in results):
        message = f"'within' must say what a wrong element may hold, with one of {', '.join(results)}"
        raise InputError(message, within.source.where)
    given = within.model_dump(exclude_none=True, exclude={"where"})
    return Allowance(**{key: _frozen(value) for key, value in given.items()})


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple((key, _frozen(item)) for key, item in value.items())
    return tuple(value) if isinstance(value, list) else value
