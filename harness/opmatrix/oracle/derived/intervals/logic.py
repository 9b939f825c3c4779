"""The rules for steps that give booleans. Where a comparison could go either way, both answers pass."""

from collections.abc import Callable

import numpy as np
from numpy import asarray, count_nonzero

from opmatrix.api.arrays import Array
from opmatrix.oracle.derived.intervals.elementwise import Rule
from opmatrix.oracle.derived.intervals.interval import Interval, truth


def _pair(certainly: Array, possibly: Array, *operands: Interval) -> Interval:
    """Build a comparison's result. It is never certain for an open operand, which may be NaN."""
    for each in operands:
        if each.is_float and each.low is not each.high and count_nonzero(is_open := each.open):
            certainly = certainly & ~is_open
    return Interval(asarray(certainly), asarray(possibly))


def _under(compare: np.ufunc) -> Rule:
    return lambda a, b: _pair(compare(a.high, b.low), compare(a.low, b.high), a, b)


def _equal(a: Interval, b: Interval) -> Interval:
    return _pair((a.high <= b.low) & (b.high <= a.low), (a.low <= b.high) & (b.low <= a.high))


def _not(values: Interval) -> Interval:
    certainly, possibly = truth(values)
    return Interval(asarray(~possibly), asarray(~certainly))


def _joined(join: Callable[[Array, Array], Array]) -> Rule:
    return lambda a, b: Interval(*map(asarray, map(join, truth(a), truth(b))))


def _is_infinite(values: Interval) -> Interval:
    return _pair(values.infinite, values.size == np.inf)


def _is_finite(values: Interval) -> Interval:
    return _pair(values.finite, (values.low < np.inf) & (values.high > -np.inf))


def _differ(a: Interval, b: Interval) -> Interval:
    return _not(_equal(truth(a), truth(b)))


COMPARISONS: dict[str, Rule] = {
    "less": _under(np.less),
    "less_equal": _under(np.less_equal),
    "greater": lambda a, b: _under(np.less)(b, a),
    "greater_equal": lambda a, b: _under(np.less_equal)(b, a),
    "equal": _equal,
    "not_equal": lambda a, b: _not(_equal(a, b)),
    "isnan": lambda values: _pair(values.nan, values.nan | values.open),
    "isinf": _is_infinite,
    "isfinite": _is_finite,
    "signbit": lambda values: _pair(values.high < 0, ~(values.low > 0)),
}
LOGIC: dict[str, Rule] = {
    **dict.fromkeys(("logical_and", "bitwise_and", "multiply", "minimum"), _joined(np.logical_and)),
    **dict.fromkeys(("logical_or", "bitwise_or", "add", "maximum"), _joined(np.logical_or)),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), _differ),
    **dict.fromkeys(("logical_not", "invert"), _not),
}
"""What these functions do where their result is boolean."""
