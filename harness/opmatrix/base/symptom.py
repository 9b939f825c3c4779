"""The structured form of a finding. The results file stores it, and failures are grouped by it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from opmatrix.base.numerics import STRICT

WRONG, FLUSHED, NOT_NAN, NOT_INFINITE = "wrong", "flushed to zero", "should be NaN", "should be infinite"
"""The kinds of fault in an output's values."""
DIFFERENT = "changed"
"""The fault of a repeated launch whose result is within the bound, but differs from the first result."""
ORDINARY = "ordinary"
"""The kind of the inputs that have no other name."""
_SIZE = {"ge": 0, "allow_inf_nan": False}


@dataclass(frozen=True)
class Symptom:
    """What a failed check showed. `docs/reports.md` describes each field.

    The sizes of the errors are `None` unless some wrong output and its reference are both finite.
    """

    check: str
    summary: str = ""
    input_kind: str = ""
    fault: str = ""
    elements: int = 0
    holds: tuple[str, ...] = ()
    ulps: float | None = field(default=None, metadata=_SIZE)
    typical_ulps: float | None = field(default=None, metadata=_SIZE)
    absolute: float | None = field(default=None, metadata=_SIZE)
    of_largest: float | None = field(default=None, metadata=_SIZE)
    shape: tuple[int, ...] = ()
    span: tuple[tuple[int, int], ...] = ()
    """The first and the last wrong index on each axis, and then in the flattened output."""
    explained_by: Mapping[str, str | float] = field(default_factory=dict)
    condition: str = ""

    def __post_init__(self) -> None:
        """Refuse what a damaged results file could hold."""
        if self.elements and not (len(self.span) == len(self.shape) + 1 and self.holds):
            raise ValueError("its span doesn't fit its shape, or it holds nothing")
        if any(
            isinstance(value, str) != isinstance(getattr(STRICT, key, 0), str) or key not in vars(STRICT)
            for key, value in self.explained_by.items()
        ):
            raise ValueError("explained_by holds something that isn't a choice")

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        own: dict[str, Any] = fields | {name: tuple(fields[name]) for name in ("holds", "shape")}
        own["span"] = tuple(map(tuple, fields["span"]))
        return cls(**own)

    def __add__(self, other: Self) -> Self:
        """Merge the symptoms that one fault showed in two trials."""
        sizes = {
            name: max((it for each in (self, other) if (it := getattr(each, name)) is not None), default=None)
            for name in ("ulps", "typical_ulps", "absolute", "of_largest")
        }
        return replace(
            self,
            elements=self.elements + other.elements,
            holds=tuple(sorted({*self.holds, *other.holds})),
            span=tuple((min(a, c), max(b, d)) for (a, b), (c, d) in zip(self.span, other.span, strict=True)),
            **sizes,  # type: ignore[arg-type]
        )


def rounded_up(size: float) -> float:
    """Round a positive number up to one significant digit."""
    unit = 10.0 ** math.floor(math.log10(size))
    return float(f"{math.ceil(size / unit - 1e-9) * unit:.1g}")
