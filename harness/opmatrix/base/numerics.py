"""Numerics: what a kernel's arithmetic may do beyond the strict rules. `docs/numerics.md` has the keys."""

import functools
import operator
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from opmatrix.base.errors import Location

_PHRASES = {
    "subnormals": "subnormals may be flushed",
    "nan_in_max": "a maximum may drop a NaN",
    "intermediates": "each step may be rounded to the dtype",
    "accumulator": "sums may be rounded to the dtype",
    "products": "products may be TF32",
    "int8_pairs": "pairs of int8 products may saturate",
    "repeats": "repeated launches may differ",
    "ulps": "a result may be off by {} ULPs",
    "absolute": "a result may be off by {}",
}
ROUNDING = ("products", "int8_pairs", "intermediates", "accumulator")
"""The choices that change results on ordinary inputs, with the narrowest first."""
STATED_ERRORS = ("ulps", "absolute")
"""The choices that give the size of an error, and say nothing of its cause."""


@dataclass(frozen=True)
class Numerics:
    """A set of declared choices. An empty or zero field allows nothing, so `Numerics()` is strict."""

    subnormals: str = ""
    nan_in_max: str = ""
    intermediates: str = ""
    accumulator: str = ""
    products: str = ""
    int8_pairs: str = ""
    ulps: float = 0.0
    absolute: float = 0.0
    repeats: str = ""

    @property
    def choices(self) -> dict[str, Any]:
        """The choices that are made, by their keys."""
        return {key: value for key in _PHRASES if (value := getattr(self, key))}

    def only(self, keys: Container[str]) -> "Numerics":
        return Numerics(**{key: value for key, value in self.choices.items() if key in keys})

    def without(self, *keys: str) -> "Numerics":
        return self.only(self.choices.keys() - keys)

    def __or__(self, other: "Numerics") -> "Numerics":
        """Return the union of two sets of choices, with the larger `ulps` and the larger `absolute`."""
        own = self.choices
        return Numerics(**own | {key: max(it, own.get(key, it)) for key, it in other.choices.items()})

    def __bool__(self) -> bool:
        return bool(self.choices)

    def __str__(self) -> str:
        """Return the choices as a matrix would write them."""
        return written(self.choices)

    @property
    def in_words(self) -> str:
        phrases = (_PHRASES[key].format(_value(value)) for key, value in self.choices.items())
        return " and ".join(phrases).replace(" 1 ULPs", " 1 ULP")


STRICT = Numerics()


@dataclass(frozen=True)
class Declaration:
    """Numerics that a matrix, a kernel, a backend or a device declares."""

    numerics: Numerics
    reason: str
    where: Location
    bundled: bool = False
    """True if opmatrix itself declares it."""


def combined(*parts: Numerics) -> Numerics:
    return functools.reduce(operator.or_, parts, STRICT)


def written(choices: Mapping[str, object]) -> str:
    return ", ".join(f"{key}: {_value(value)}" for key, value in choices.items())


def _value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
