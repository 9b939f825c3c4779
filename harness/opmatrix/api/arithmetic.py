"""The kinds of computation. An operator's kind decides the inputs and bounds of its checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from opmatrix.api.signature import Tensor
from opmatrix.checks import Check
from opmatrix.dtypes import DTYPES, dtype_name

LEAST_EXHAUSTIVE_SIZE = 256
"""A smaller tensor would take too many launches to see every 16-bit value."""
_MOST_ULPS = 2**16
"""One ULP of bfloat16."""


@dataclass(frozen=True, kw_only=True)
class SumOfProducts:
    """Each output is a sum of at most `terms` products of the `factors`, plus one element of every
    other input. A ReLU may follow. The sum is held in the `accumulator` and rounded once, to the
    output's dtype. Integers are summed exactly.

    With one factor it is a plain sum. If an input is padded with zeros, it must be the first factor.
    """

    terms: int
    factors: tuple[str, str] | tuple[str]
    mean: bool = False
    """The sum is divided by a count of at most `terms`."""
    accumulator: str = "float32"

    def __post_init__(self) -> None:
        object.__setattr__(self, "accumulator", dtype_name(self.accumulator))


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


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each output is a copy of one of at most `terms` elements of the input, as in a maximum."""

    terms: int


@dataclass(frozen=True, kw_only=True)
class Normalization:
    """The first input is normalised along `axes`, into an output of the same shape.

    `error(*inputs)` bounds each output's error before its rounding to the output's dtype.
    """

    axes: tuple[int, ...]
    error: Callable[..., Any]
    terms: ClassVar[int] = 1


Arithmetic = SumOfProducts | Elementwise | Selection | Normalization


def checks_of(arithmetic: Arithmetic, inputs: Mapping[str, Tensor], output: Tensor) -> tuple[Check, ...]:
    """The checks that apply. Raises `ValueError` if the tensors don't fit the kind."""
    first, *others = tensors = [*inputs.values(), output]
    if not inputs:
        raise ValueError("it has no inputs")
    if isinstance(arithmetic, SumOfProducts) and not (
        1 <= len(inputs.keys() & arithmetic.factors) == len(arithmetic.factors) <= 2
    ):
        raise ValueError("its factors must be one or two of its inputs")
    if any(DTYPES[tensor.dtype].integer for tensor in tensors):
        _refuse_inexact_integers(arithmetic, inputs, output)
        return Check.EXACT, Check.SPECIAL
    match arithmetic:
        case SumOfProducts() | Selection():
            exact = isinstance(arithmetic, Selection) or not arithmetic.mean
        case Elementwise():
            exact = not (arithmetic.ulps or arithmetic.error)
        case Normalization():
            exact = False
            rank = len(first.shape)
            if first.shape != output.shape or not all(-rank <= axis < rank for axis in arithmetic.axes):
                raise ValueError("its first input must have the output's shape, and the normalised axes")
        case _:
            raise ValueError(
                "arithmetic() must give a SumOfProducts, Elementwise, Selection or Normalization"
            )
    unary = isinstance(arithmetic, Elementwise) and len(others) == 1
    applies = {
        Check.EXACT: exact,
        Check.RANDOM: True,
        Check.SPECIAL: True,
        Check.EXHAUSTIVE: unary and DTYPES[first.dtype].itemsize == 2 and first.size >= LEAST_EXHAUSTIVE_SIZE,
    }
    return tuple(check for check, applied in applies.items() if applied)


def headroom(arithmetic: SumOfProducts, inputs: Mapping[str, Tensor], output: Tensor) -> int:
    """How much can be added to any sum of integer products before it overflows."""
    bits = sum(DTYPES[inputs[name].dtype].precision for name in arithmetic.factors)
    return (1 << DTYPES[output.dtype].precision) - 1 - (arithmetic.terms << bits)


def _refuse_inexact_integers(arithmetic: Arithmetic, inputs: Mapping[str, Tensor], output: Tensor) -> None:
    if not (
        isinstance(arithmetic, SumOfProducts)
        and not arithmetic.mean
        and all(DTYPES[tensor.dtype].integer for tensor in (*inputs.values(), output))
    ):
        raise ValueError("integers are checked only in a SumOfProducts whose tensors are all integers")
    if headroom(arithmetic, inputs, output) < 0:
        raise ValueError(f"a sum of {arithmetic.terms:,} full-range terms can overflow {output.dtype}")
