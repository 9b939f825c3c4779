"""Bounds a kernel that rounds every step to 16 bits, for an operator that states its arithmetic."""

import numpy as np

from opmatrix.api.arithmetic import Elementwise
from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.base.errors import InputError
from opmatrix.base.numerics import Numerics
from opmatrix.oracle.derived.intervals.interval import Interval
from opmatrix.oracle.derived.intervals.model import Model
from opmatrix.oracle.derived.reference import confirmed, intervals_of
from opmatrix.oracle.maker import Inputs
from opmatrix.oracle.numerics.scope import Inapplicable


def stepwise_limits(params: Params, inputs: Inputs, expected: Array, numerics: Numerics) -> Interval:
    """Return the least and the greatest result, before its last rounding. The inputs are in float64."""
    rounding = Model(numerics.without("nan_in_max"), DTYPES[params.dtype])
    low, high = _followed(params, inputs, expected, rounding)
    if not isinstance(params.arithmetic(), Elementwise):
        return Interval(low, high)
    # Where no step was rounded, the operator's own bound holds, which may be tighter than a derived one.
    strict = _followed(params, inputs, expected, Model(numerics.only(["subnormals"])))
    moved = (low < strict.low) | (high > strict.high)
    return Interval(np.where(moved, low, expected), np.where(moved, high, expected))


def _followed(params: Params, inputs: Inputs, expected: Array, model: Model) -> Interval:
    found = []
    for launch in range(len(expected)):
        try:
            (bound,) = intervals_of(params, {name: it[launch, ...] for name, it in inputs.items()}, model)
            found.append(confirmed("result", expected[launch, ...], bound, is_special=False).floats)
        except InputError as error:
            raise Inapplicable(error.message.splitlines()[0]) from None
    return Interval(*(np.stack(each) for each in zip(*found, strict=True)))
