"""Reads the `within` of a known failure, which gives the limits of its fault."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from opmatrix.base.checks import VALUE_CHECKS, Allowance
from opmatrix.base.errors import InputError
from opmatrix.matrix.document import KnownFailureSection, Many, Section, Text

_REAL = r"[-+]?((\d+(\.\d+)?|\.\d+)(e[-+]?\d+)?|inf)"
_BITS = r"0x[0-9a-f]{1,8}"
_SELECTORS = {"inputs", "reference"}


def _numbers(value: object) -> str:
    """Check one number or range, and give it in the spelling that the oracle reads."""
    text = re.sub(r"(?<!\.)\.(?=inf|nan)", "", value.lower()) if isinstance(value, str) else ""
    ends = [each.strip() for each in text.split("..")]
    if ends in (["nan"], ["lowest"]):
        return ends[0]
    for pattern, read in ((_REAL, float), (_BITS, float.fromhex)):
        if len(ends) <= 2 and all(re.fullmatch(pattern, each) for each in ends):
            if read(ends[0]) > read(ends[-1]):
                raise ValueError("a range starts with its lower end")
            return "..".join(ends)
    raise ValueError("expected a number, nan, inf, lowest, bits such as 0x7FC0, or a range such as 0..1e-5")


_Numbers = Annotated[
    Many[Annotated[str, BeforeValidator(_numbers), WithJsonSchema({"type": ["string", "number"]})]],
    Field(min_length=1),
]
_Error = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Within(Section):
    """The limits of a fault: which output elements may be wrong, and what they may hold."""

    what = "'within'"
    inputs: dict[str, _Numbers] = Field(
        {}, description="Only the elements whose own element of each named input is one of these numbers."
    )
    reference: _Numbers = Field([], description="Only the elements whose reference is one of these numbers.")
    output: _Numbers = Field([], description="An element may hold one of these numbers.")
    absolute: _Error = Field(0.0, description="An element may be off by this much more than its bound.")
    relative: _Error = Field(0.0, description="The same, as a share of its reference.")
    halved: Text | None = Field(
        None, description="This integer input may be halved, rounded to nearest even, and doubled."
    )
    int8_pairs: Literal["saturate"] | None = Field(
        None, description="Each pair of products may saturate at 16 bits, with 128 added to the first factor."
    )
    nan_in_max: Literal["drop", "restart"] | None = Field(
        None, description="A maximum may ignore a NaN. With 'restart' it may lose other elements with it."
    )
    non_finite: Literal["spread"] | None = Field(
        None, description="A NaN or infinite input may also spoil the outputs next to its own."
    )
    subnormals: Literal["flush"] | None = Field(
        None, description="A sum of products may flush subnormal inputs, products and partial sums to zero."
    )


def read_allowances(entry: KnownFailureSection) -> tuple[Allowance, ...]:
    if "within" in entry.source and not entry.within:
        raise InputError(
            "'within' is empty, so anything would be excused; give limits", entry.source.at("within")
        )
    if entry.within and entry.check not in VALUE_CHECKS:
        message = f"'within' limits wrong values, and the {entry.check} check compares none; use 'match'"
        raise InputError(message, entry.source.at("within"))
    return tuple(_allowance(Within.model_validate(each)) for each in entry.within)


def _allowance(within: Within) -> Allowance:
    results = [name for name in Within.model_fields if name not in _SELECTORS]
    if not any(getattr(within, name) for name in results):
        message = f"'within' must say what a wrong element may hold, with one of {', '.join(results)}"
        raise InputError(message, within.source.where)
    lists: dict[str, Any] = {
        "inputs": tuple((name, tuple(numbers)) for name, numbers in within.inputs.items()),
        "reference": tuple(within.reference),
        "output": tuple(within.output),
    }
    return Allowance(**within.model_dump(exclude_none=True) | lists)
