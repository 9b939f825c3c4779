"""Decides which checks apply to a workload, from its kind of arithmetic and its tensors."""

import math
from collections.abc import Mapping, Sequence

from opmatrix.api.arithmetic import Arithmetic, Derived, Elementwise, Normalization, Selection, SumOfProducts
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.signature import Tensor
from opmatrix.base.checks import Check

_MOST_EXHAUSTIVE_LAUNCHES = 256
"""With this limit, a tensor needs 256 elements to get every 16-bit value, and one for every 8-bit value."""
_STATED_DTYPES = {"float32", "float16", "bfloat16", "int8", "uint8", "int32"}
_NARROW_FLOATS = {name for name, dtype in DTYPES.items() if not dtype.integer and dtype.bits <= 8}
_DERIVE = "leave out arithmetic(), and the bound will follow from the reference"


def checks_of(arithmetic: Arithmetic, inputs: Mapping[str, Tensor], *outputs: Tensor) -> tuple[Check, ...]:
    """Return the checks that apply. Raises `ValueError` if the tensors don't fit the arithmetic."""
    if not inputs:
        raise ValueError("it has no inputs")
    first, *others = tensors = [*inputs.values(), *outputs]
    output = outputs[0]
    if not isinstance(arithmetic, Derived):
        _refuse_free_signature(arithmetic, inputs, outputs)
    if isinstance(arithmetic, SumOfProducts) and not (
        1 <= len(inputs.keys() & arithmetic.factors) == len(arithmetic.factors) <= 2
    ):
        raise ValueError("its factors must be one or two of its inputs")
    if isinstance(arithmetic, SumOfProducts):
        _check_zero_points(arithmetic, inputs)
    if not all(tensor.size for tensor in tensors):
        return (Check.EXACT,)
    if isinstance(arithmetic, Derived):
        is_free = not (first.between or first.generator or DTYPES[first.dtype].integer)
        is_unary = len(others) == 1 and is_free and first.shape == output.shape
        return Check.RANDOM, Check.SPECIAL, *[Check.EXHAUSTIVE] * (is_unary and _can_take_every_value(first))
    if any(DTYPES[tensor.dtype].integer for tensor in tensors):
        _refuse_inexact_integers(arithmetic, inputs, output)
        return Check.EXACT, Check.SPECIAL
    match arithmetic:
        case SumOfProducts() | Selection():
            exact = isinstance(arithmetic, Selection) or not arithmetic.mean
        case Elementwise():
            exact = not (arithmetic.ulps or arithmetic.error)
            if not all(_broadcasts(tensor.shape, output.shape) for tensor in inputs.values()):
                raise ValueError("an Elementwise operator's inputs must broadcast to its output's shape")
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
        Check.EXHAUSTIVE: unary and _can_take_every_value(first),
    }
    return tuple(check for check, applied in applies.items() if applied)


def _can_take_every_value(tensor: Tensor) -> bool:
    width = DTYPES[tensor.dtype].bits
    return width <= 16 and 1 << width <= tensor.size * _MOST_EXHAUSTIVE_LAUNCHES


def headroom(arithmetic: SumOfProducts, inputs: Mapping[str, Tensor], output: Tensor) -> int:
    """Return how much can be added to the largest possible sum of integer products before it overflows."""
    dtypes = (DTYPES[inputs[name].dtype] for name in arithmetic.factors)
    sizes = (
        max(zero - dtype.lowest, dtype.largest - zero)
        for dtype, zero in zip(dtypes, arithmetic.zero_points, strict=True)
    )
    return int(DTYPES[output.dtype].largest - arithmetic.terms * math.prod(sizes))


def _check_zero_points(arithmetic: SumOfProducts, inputs: Mapping[str, Tensor]) -> None:
    for name, zero in zip(arithmetic.factors, arithmetic.zero_points, strict=True):
        dtype = DTYPES[inputs[name].dtype]
        if zero and not (dtype.integer and dtype.lowest <= zero <= dtype.largest):
            raise ValueError(f"{name} is {dtype.name}, which can't have the zero point {zero}")


def _refuse_free_signature(
    arithmetic: Arithmetic, inputs: Mapping[str, Tensor], outputs: Sequence[Tensor]
) -> None:
    """Refuse several outputs, unusual dtypes, domains and generators, which only derived bounds support."""
    takes = _STATED_DTYPES | (_NARROW_FLOATS if isinstance(arithmetic, Elementwise) else set())
    if len(outputs) > 1:
        cause = "several outputs"
    elif other := [each.dtype for each in (*inputs.values(), *outputs) if each.dtype not in takes]:
        cause = f"a tensor of {other[0]}"
    elif own := [name for name, each in inputs.items() if each.between or each.generator]:
        cause = f"a domain or a generator for {own[0]}"
    else:
        return
    raise ValueError(f"the kind {type(arithmetic).__name__} can't have {cause}; {_DERIVE}")


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    return len(shape) <= len(to) and all(
        own in {1, extent} for own, extent in zip(shape[::-1], to[::-1], strict=False)
    )


def _refuse_inexact_integers(arithmetic: Arithmetic, inputs: Mapping[str, Tensor], output: Tensor) -> None:
    if not (
        isinstance(arithmetic, SumOfProducts)
        and not arithmetic.mean
        and all(DTYPES[tensor.dtype].integer for tensor in (*inputs.values(), output))
    ):
        raise ValueError(
            f"integers are checked only in a SumOfProducts whose tensors are all integers; {_DERIVE}"
        )
    if headroom(arithmetic, inputs, output) < 0:
        raise ValueError(f"a sum of {arithmetic.terms:,} full-range terms can overflow {output.dtype}")
