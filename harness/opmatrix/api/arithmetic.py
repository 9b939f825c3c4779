"""The kinds of computation. An operator's kind decides the inputs and bounds of its checks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from opmatrix.api.dtypes import DTYPES, dtype_name

_MOST_ULPS = 2**16
"""The largest error that an operator may declare, in float32 ULPs. It is one ULP of bfloat16."""


@dataclass(frozen=True, kw_only=True)
class SumOfProducts:
    """Each output is a sum of at most `terms` products of the `factors`, plus one element of every
    other input. Any term may be subtracted or multiplied by a constant, and a ReLU may follow. The sum is
    held in the `accumulator` and rounded once, to the output's dtype. Integers are summed exactly.

    With one factor it is a plain sum.
    """

    terms: int
    factors: tuple[str, str] | tuple[str]
    mean: bool = False
    """Whether the sum is divided by a count of at most `terms`."""
    accumulator: str = "float32"
    padded: str | None = None
    """The factor that is padded with zeros, where outputs have fewer than `terms` terms."""
    zero_points: tuple[int, ...] = ()
    """For each integer factor, the stored number that stands for 0. Padding holds that number."""

    def __post_init__(self) -> None:
        _check_terms(self.terms)
        object.__setattr__(self, "factors", tuple(self.factors))
        object.__setattr__(self, "accumulator", dtype_name(self.accumulator))
        if DTYPES[self.accumulator].integer:
            raise ValueError("accumulator= names a float type; integers are summed exactly without it")
        if self.padded not in {None, *self.factors}:
            raise ValueError("padded= names one of the factors")
        object.__setattr__(self, "zero_points", tuple(self.zero_points) or (0,) * len(self.factors))
        if len(self.zero_points) != len(self.factors):
            raise ValueError("zero_points= takes a number for each of the factors")

    def zero_point(self, name: str) -> int:
        """Return an input's zero point, which is 0 for any but a factor."""
        return self.zero_points[self.factors.index(name)] if name in self.factors else 0


@dataclass(frozen=True, kw_only=True)
class Elementwise:
    """Each output depends on one element of each input, by NumPy's rules of broadcasting.

    Before its rounding to the output's dtype, it is off by at most `ulps` float32 ULPs, plus
    `error(*inputs)` if that is given. With neither, it is correctly rounded.
    """

    ulps: float = 0
    error: Callable[..., Any] | None = None
    signed_zero: bool = True
    """Whether a zero must have the reference's sign."""
    terms: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not 0 <= self.ulps <= _MOST_ULPS:
            raise ValueError(f"ulps= takes a number of float32 ULPs from 0 to {_MOST_ULPS}")
        if self.error is not None:
            _check_error(self.error)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each output is a copy of one of at most `terms` elements of the input, as in a maximum."""

    terms: int

    def __post_init__(self) -> None:
        _check_terms(self.terms)


@dataclass(frozen=True, kw_only=True)
class Normalization:
    """The first input is normalised along `axes`, into an output of the same shape.

    `error(*inputs)` bounds each output's error before its rounding to the output's dtype.
    `typical(*inputs)` gives the error that rounding seldom exceeds on long rows of random numbers. With it,
    a kernel also fails if it is further off than that in most rows. It is called only on `dense` inputs.
    """

    axes: tuple[int, ...]
    error: Callable[..., Any]
    typical: Callable[..., Any] | None = None
    terms: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.axes, tuple | list) and self.axes):
            raise ValueError("axes= takes a tuple of one or more axes")
        _check_error(self.error)
        if self.typical is not None:
            _check_error(self.typical, "typical")


@dataclass(frozen=True)
class Derived:
    """The kind of an operator that states none. Its bound and its inputs follow from its reference."""

    terms: ClassVar[int] = 1


def _check_terms(terms: int) -> None:
    if terms < 1:
        raise ValueError(f"terms= takes a count, 1 or more, not {terms}")


def _check_error(error: object, name: str = "error") -> None:
    if not callable(error):
        raise ValueError(f"{name}= takes a function of the inputs")


Arithmetic = SumOfProducts | Elementwise | Selection | Normalization | Derived
