"""A filter's test of a numeric parameter, such as `n: {not_multiple_of: 8}`."""

import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from opmatrix.base.errors import InputError, unknown

PRODUCT = "product"
_CHOOSERS = ("at", "per")


@dataclass(frozen=True)
class NumberTest:
    """A number must meet every condition that is given. A list meets them if one of its numbers does."""

    at: int | str | None = None
    """The index of the one number of a list that is tested, or `product` for the product of them all.
    Or another parameter, which holds the indices of the numbers whose product is tested."""
    per: str | None = None
    """Another parameter, by which the number is divided first."""
    min: float | None = None
    max: float | None = None
    multiple_of: int | None = None
    not_multiple_of: int | None = None
    modulo: int | None = None
    remainder: tuple[int, ...] | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        keys = [each.name for each in fields(cls)]
        for key, value in given.items():
            if key not in keys:
                raise InputError(unknown("key", key, keys, "a test of a number"))
            if wanted := _wanted(key, value):
                raise InputError(f"bad {key} {reprlib.repr(value)}: expected {wanted}")
        remainder = given.get("remainder")
        test = cls(**{**given, "remainder": None if remainder is None else tuple(_listed(remainder))})
        if not given.keys() - _CHOOSERS:
            raise InputError(f"this tests nothing; give one of {', '.join(keys[len(_CHOOSERS) :])}")
        if (test.modulo is None) != (test.remainder is None):
            raise InputError("modulo and remainder go together, as in {modulo: 8, remainder: [1, 7]}")
        if test.modulo and not all(each in range(test.modulo) for each in test.remainder or ()):
            raise InputError(f"a remainder modulo {test.modulo} is from 0 to {test.modulo - 1}")
        if test.min is not None and test.max is not None and test.min > test.max:
            raise InputError("min is greater than max")
        return test

    @property
    def as_written(self) -> dict[str, object]:
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}

    def numbers(self, name: str, params: Mapping[str, Any]) -> list[float]:
        """Return the numbers of a workload's parameter that the conditions apply to."""
        numbers, divisor = _listed(params.get(name)), params.get(self.per) if self.per else 1
        if not (all(map(_is_number, [*numbers, divisor])) and divisor):
            return []
        if self.at == PRODUCT:
            numbers = [math.prod(numbers)]
        elif isinstance(self.at, str):
            indices = _listed(params.get(self.at))
            valid = all(type(each) is int and -len(numbers) <= each < len(numbers) for each in indices)
            numbers = [math.prod(numbers[each] for each in indices)] if valid else []
        elif isinstance(self.at, int):
            numbers = [numbers[self.at]] if -len(numbers) <= self.at < len(numbers) else []
        return [each / divisor for each in numbers] if self.per else numbers

    def holds(self, name: str, params: Mapping[str, Any]) -> bool:
        return any(map(self.holds_for, self.numbers(name, params)))

    def holds_for(self, number: float) -> bool:
        return (
            (self.min is None or number >= self.min)
            and (self.max is None or number <= self.max)
            and (not self.multiple_of or number % self.multiple_of == 0)
            and (not self.not_multiple_of or number % self.not_multiple_of != 0)
            and (not self.modulo or number % self.modulo in (self.remainder or ()))
        )


def _wanted(key: str, value: object) -> str:
    """Describe the values that a key takes if this one is invalid. Return "" if it is valid."""
    if key == "at":
        return "" if type(value) in (int, str) else f"an index such as -1, {PRODUCT}, or a parameter"
    if key == "per":
        return "" if isinstance(value, str) else "the name of another parameter"
    if key in {"min", "max"}:
        return "" if _is_number(value) else "a number"
    if key == "remainder":
        return "" if value != [] and all(type(it) is int for it in _listed(value)) else "whole numbers"
    return "" if type(value) is int and value > 1 else "a whole number from 2"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
