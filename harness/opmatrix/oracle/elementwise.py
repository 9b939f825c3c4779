"""Makes the trials for operators in which each output depends on one element of each input."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from opmatrix.api.arithmetic import Elementwise
from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES, FLOAT32, DType
from opmatrix.base.checks import Check
from opmatrix.oracle import values
from opmatrix.oracle.landmarks import around_ties, special_operands
from opmatrix.oracle.maker import Inputs, TrialMaker, joined
from opmatrix.oracle.trial import Trial, ulp
from opmatrix.oracle.values import Shape

_MOST_PAIRS = 32
"""The limit, for each theme, on pairs of launches with opposite signs."""
_EXPONENTS = {"ordinary": (-2, 3), "small": (-14, -2), "large": (3, 7), "wide": (-62, 62)}


def trials(make: TrialMaker, elementwise: Elementwise) -> Iterator[Trial]:
    themes = {
        Check.EXACT: _short_numbers,
        Check.RANDOM: _reals,
        Check.SPECIAL: _specials,
        Check.EXHAUSTIVE: every_value,
    }
    signed_zero = elementwise.signed_zero and make.check in {Check.SPECIAL, Check.EXHAUSTIVE}
    for theme, inputs in make.in_parts(themes[make.check](make)):
        expected = make.reference(inputs)
        error: Array | float = 0.0
        if make.inexact or elementwise.ulps:
            size = np.abs(np.where(np.isfinite(expected), expected, 0))
            error = make.inexact * size + elementwise.ulps * (size > 0) * ulp(size, FLOAT32)
        if elementwise.error:
            error += make.stated_error(elementwise.error, inputs, expected)
        yield make.trial(theme, inputs, expected, error, elementwise=True, signed_zero=signed_zero)


def _drawn(make: TrialMaker, draw: Callable[[Shape, DType], Array]) -> Inputs:
    """Draw inputs and add their negations, so that a ReLU or a logarithm can't hide a faulty position."""
    shapes = make.shapes(min(-(-make.launches() // 2), _MOST_PAIRS))
    drawn = {name: draw(shape, make.dtypes[name]) for name, shape in shapes.items()}
    both = joined(drawn, {name: -array for name, array in drawn.items()})
    return make.stored({name: it if make.dtypes[name].signed else np.abs(it) for name, it in both.items()})


def _short_numbers(make: TrialMaker) -> Iterator[tuple[str, Inputs]]:
    """Yield numbers with about as many digits as the output, so that many results are rounding ties."""
    random, wanted = make.random, DTYPES[make.output.dtype].precision

    def draw(shape: Shape, dtype: DType) -> Array:
        lengths = [2, *(min(dtype.precision, wanted + more) for more in (0, 1, 2, 24))]
        digits = values.chosen(np.array(lengths), shape, random)
        whole = random.integers(1 << digits - 1, 1 << digits)
        return values.signed(np.ldexp(whole, random.integers(0, 3, shape) - digits), random)

    yield "", _drawn(make, draw)


def _reals(make: TrialMaker) -> Iterator[tuple[str, Inputs]]:
    def between(least: int, most: int) -> Inputs:
        return _drawn(make, lambda shape, _: values.spread(shape, least, most, make.random))

    def near_one(shape: Shape, dtype: DType) -> Array:
        return 1 + values.spread(shape, -max(dtype.precision, 2), -2, make.random)

    for theme, (least, most) in _EXPONENTS.items():
        if all(most <= dtype.max_exponent for dtype in make.dtypes.values()):
            yield theme, between(least, most)
    yield "near-one", _drawn(make, near_one)


def _specials(make: TrialMaker) -> Iterator[tuple[str, Inputs]]:
    """Yield special operands, shifted by one place a launch so that each meets a vector's body and tail."""
    (first, *others), output = make.dtypes.values(), DTYPES[make.output.dtype]
    for theme, columns in special_operands((first, *others), output).items():
        shapes = make.shapes(make.affordable(len(columns[0])))
        inputs = {}
        for (name, (launches, *shape)), column in zip(shapes.items(), columns, strict=True):
            places = np.add.outer(np.arange(launches), np.arange(math.prod(shape)))
            inputs[name] = column[places % len(column)].reshape(launches, *shape)
        yield theme, inputs
    if first is FLOAT32 and output.bits <= 8 and not others:
        ties = _dealt(make, make.random.permutation(around_ties(output)))
        yield values.HALFWAY, {name: each[: make.affordable(len(each))] for name, each in ties.items()}


def every_value(make: TrialMaker) -> Iterator[tuple[str, Inputs]]:
    (dtype,) = make.dtypes.values()
    every = values.every_value(dtype)[make.random.permutation(2**dtype.bits)]
    size, smallest_normal = np.abs(every.astype(np.float64)), 2.0**dtype.min_exponent
    classes = {
        "normal": (size >= smallest_normal) & (size < np.inf),
        values.NAN: np.isnan(size),
        values.INFINITE: size == np.inf,
        values.ZERO: size == 0,
        values.SUBNORMAL: (size > 0) & (size < smallest_normal),
    }
    for theme, members in classes.items():
        if members.any():
            yield theme, _dealt(make, every[members])


def _dealt(make: TrialMaker, operands: Array) -> Inputs:
    """Fill the only input with these operands, in as many launches as they take."""
    ((name, tensor),) = make.tensors.items()
    launches = -(-len(operands) // tensor.size)
    return {
        name: operands[np.arange(launches * tensor.size) % len(operands)].reshape(launches, *tensor.shape)
    }
