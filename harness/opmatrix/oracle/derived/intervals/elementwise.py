"""The rules for elementwise steps on floats, by the names of NumPy's and SciPy's functions.

Errors are counted in roundings of float32, of which two make a ULP. A library function gets the ULPs that
OpenCL's full profile allows it, which is more than the usual vector libraries take.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import asarray, count_nonzero

from opmatrix.api.arrays import Array
from opmatrix.api.marks import erf
from opmatrix.oracle.derived.intervals.interval import (
    Interval,
    any_of,
    chosen,
    exactly,
    highest,
    hull,
    lowest,
    only_where,
    replaced,
)
from opmatrix.oracle.derived.intervals.model import LEAST_NORMAL, MODEL, ROUNDOFF

Rule = Callable[..., Interval]
_ULP = 2
_ARGUMENT = 3 * ROUNDOFF
"""An exponential's argument may be multiplied by a rounded constant, as in a change to base 2."""
_ONE = exactly(1.0)


def _corners(function: Callable[[Array, Array], Any], one: Interval, other: Interval) -> Interval:
    """Evaluate a function that is monotonic in each operand at all pairs of ends."""
    if one.low is one.high and other.low is other.high:
        return exactly(function(one.low, other.low))
    ends = [each[:1] if each.low is each.high else each for each in (one, other)]
    results = [asarray(function(a, b)) for a in ends[0] for b in ends[1]]
    return Interval(*(asarray(functools.reduce(fold, results)) for fold in (np.minimum, np.maximum)))


def _scaled_by(function: np.ufunc, one: Interval, other: Interval) -> Interval:
    """Multiply or divide. A positive factor keeps the order of the other operand's ends."""
    if one.low is one.high or not (lowest(other.low) > 0 and highest(other.high) < math.inf):
        return _corners(function, one, other)
    low, high = function(one.low, other.low), function(one.high, other.high)
    if other.low is not other.high:
        low = np.minimum(low, function(one.low, other.high))
        high = np.maximum(high, function(one.high, other.low))
    return Interval(asarray(low), asarray(high))


def add(one: Interval, other: Interval, roundings: float = _ULP) -> Interval:
    """Bound an addition. The error is relative to the operands, so that a kernel may regroup the terms."""
    a, b = (each.widened(roundings * ROUNDOFF) if roundings else each for each in (one, other))
    ends = Interval(asarray(a.low + b.low), asarray(a.high + b.high))
    return MODEL.get().result(ends, [one, other], 0, overflows=bool(roundings))


def subtract(one: Interval, other: Interval, roundings: float = _ULP) -> Interval:
    return add(one, other.negated(), roundings)


def multiply(one: Interval, other: Interval, roundings: float = _ULP) -> Interval:
    """Bound a product. Zero times NaN may be anything, since a kernel may skip a product with padding."""
    model = MODEL.get()
    if roundings:
        one, other, roundings = model.factor(one), model.factor(other), roundings + model.inexact / ROUNDOFF
    product = model.result(_scaled_by(np.multiply, one, other), [one, other], roundings)
    if not math.isnan(lowest(product.low)):
        return product
    return product.opened((one.nan & other.may_be_zero) | (other.nan & one.may_be_zero))


def divide(one: Interval, other: Interval) -> Interval:
    """Bound a division. A kernel may multiply by a reciprocal, which may be rounded or may underflow."""
    model = MODEL.get()
    roundings = 3 * _ULP + (2.0**-model.stores.precision / ROUNDOFF if model.stores else 0)
    quotient = model.result(_scaled_by(np.divide, model.factor(one), other), [one, other], roundings)
    if lowest(other.low) >= LEAST_NORMAL and highest(other.high) <= 1 / LEAST_NORMAL:
        return quotient
    if count_nonzero(huge := other.size > 1 / LEAST_NORMAL):
        quotient = chosen(exactly(huge & ~quotient.nan), hull(quotient, exactly(0.0)), quotient)
    return quotient.opened((other.least_size < LEAST_NORMAL) & ~one.nan)


def absolute(values: Interval) -> Interval:
    if values.low is values.high:
        return values.map(np.abs)
    return Interval(values.least_size, values.size).opened(values.open)


def _rising(
    function: Callable[[Array], Any], ulps: float, least: float = -math.inf, most: float = math.inf
) -> Rule:
    """Make the rule of a function that never falls, and is NaN outside `least` to `most`."""
    is_partial = least > -math.inf or most < math.inf

    def rule(values: Interval) -> Interval:
        ends = MODEL.get().result(values.map(function), [values], ulps * _ULP)
        if is_partial and count_nonzero(outside := (values.high < least) | (values.low > most)):
            return chosen(exactly(outside), exactly(np.nan), ends)
        return ends

    return rule


def _exponential(function: Callable[[Array], Any]) -> Rule:
    """Make the rule of an exponential. Its result may be flushed below the least normal number."""
    rising = _rising(function, 4)

    def rule(values: Interval) -> Interval:
        low, high = rising(values.widened(_ARGUMENT))
        if not lowest(low) >= 2 * LEAST_NORMAL:
            low = replaced(low, (low < 2 * LEAST_NORMAL) & (low > -np.inf) & (low != 0), 0)
        return Interval(low, asarray(high + only_where(values.high > -np.inf, LEAST_NORMAL)))

    return rule


exp, log = _exponential(np.exp), _rising(np.log, 4, 0)
sqrt = _rising(np.sqrt, 3, 0)


def square(values: Interval) -> Interval:
    return power(values, exactly(2.0))


def power(base: Interval, exponent: Interval) -> Interval:
    """Bound a power. A whole exponent is treated as a product, and any other goes through a logarithm."""
    if exponent.low.size == 1 and exponent.is_exact and (count := float(exponent.low.item())).is_integer():
        operand = MODEL.get().factor(base if count % 2 else absolute(base))
        product = _rising(lambda end: end ** np.abs(exponent.low), min(abs(count), 16))(operand)
        return divide(_ONE, product) if count < 0 else product
    may_be_whole = np.floor(exponent.high) >= exponent.low
    in_any_base = (base.low <= 1) & (base.high >= 1) & exponent.nan | (base.nan & exponent.may_be_zero)
    return exp(multiply(exponent, log(base))).opened(
        ((base.low < 0) & may_be_whole) | (base.low == -np.inf) | in_any_base
    )


def _wave(function: Callable[[Array], Any]) -> Rule:
    """Make the rule of sine or cosine, whose slope is at most 1. Reducing the argument rounds it once."""

    def rule(values: Interval) -> Interval:
        middle = function((values.low + values.high) / 2)
        radius = (values.high - values.low) / 2 + ROUNDOFF * values.size
        ends = Interval(np.maximum(middle - radius, -1), np.minimum(middle + radius, 1))
        return MODEL.get().result(ends, [values], 4 * _ULP)

    return rule


def _extreme(strict: np.ufunc, dropping: np.ufunc, drops: bool = False) -> Rule:
    def rule(one: Interval, other: Interval) -> Interval:
        function = dropping if drops or MODEL.get().numerics.nan_in_max else strict
        low = asarray(function(one.low, other.low))
        is_exact = one.low is one.high and other.low is other.high
        ends = Interval(low, low if is_exact else asarray(function(one.high, other.high)))
        return MODEL.get().result(ends, [one, other], 0)

    return rule


def _log_add_exp(one: Interval, other: Interval) -> Interval:
    """Bound `logaddexp`: the greater operand plus a term of at most log(2), whose error is absolute."""
    a, b = one.widened(_ARGUMENT), other.widened(_ARGUMENT)
    low, high = np.logaddexp(a.low, b.low), np.logaddexp(a.high, b.high)
    error = 16 * _ULP * ROUNDOFF * np.fmin(1, np.exp(np.minimum(a.high, b.high) - np.maximum(a.low, b.low)))
    return MODEL.get().result(Interval(low - error, high + error), [one, other], _ULP)


def _copy_sign(values: Interval, signs: Interval) -> Interval:
    """Bound `copysign`. If the sign comes from a zero or a NaN, it may be either."""
    sizes = absolute(values)
    return chosen(Interval(signs.high < 0, ~(signs.low > 0)), sizes.negated(), sizes)


def _either_infinite(one: Interval, other: Interval) -> Array:
    return any_of(one.size == np.inf, other.size == np.inf)


def _remainder(whole: Rule) -> Rule:
    return lambda one, other: subtract(one, multiply(whole(divide(one, other)), other)).opened(
        _either_infinite(one, other)
    )


def _angle(y: Interval, x: Interval) -> Interval:
    """Bound `arctan2` by its corners, unless the intervals meet the origin or the negative x axis."""
    ends = MODEL.get().result(_corners(np.arctan2, y, x), [y, x], 6 * _ULP)
    return ends.opened(y.may_be_zero & (x.low <= 0))


def _of_each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda values: asarray(np.frompyfunc(function, 1, 1)(values), np.float64)


def _negating(rule: Rule) -> Rule:
    return lambda values: rule(values.negated())


def _scaled(rule: Rule) -> Rule:
    return lambda values: rule(values.widened(_ARGUMENT))


_sin, _cos = _wave(np.sin), _wave(np.cos)
_floor, _trunc = _rising(np.floor, 0), _rising(np.trunc, 0)

ROUNDING_TO_WHOLE: dict[str, Rule] = {
    "floor": _floor,
    "trunc": _trunc,
    "ceil": _rising(np.ceil, 0),
    "rint": _rising(np.rint, 0),
    "sign": _rising(np.sign, 0),
    "floor_divide": lambda one, other: _floor(divide(one, other)).opened(_either_infinite(one, other)),
}
SELECTING: dict[str, Rule] = {
    "positive": lambda values: values.map(np.copy),
    "negative": Interval.negated,
    "absolute": absolute,
    "fabs": absolute,
    "copysign": _copy_sign,
    "maximum": _extreme(np.maximum, np.fmax),
    "minimum": _extreme(np.minimum, np.fmin),
    "fmax": _extreme(np.maximum, np.fmax, drops=True),
    "fmin": _extreme(np.minimum, np.fmin, drops=True),
}
"""The steps that round nothing."""
EXACT_ON_WHOLE: dict[str, Rule] = {"add": add, "subtract": subtract, "multiply": multiply}
"""The steps that round nothing if their operands are whole numbers. They take a number of roundings."""
RULES: dict[str, Rule] = {
    **ROUNDING_TO_WHOLE,
    **SELECTING,
    **EXACT_ON_WHOLE,
    "divide": divide,
    "reciprocal": lambda values: divide(_ONE, values),
    "remainder": _remainder(_floor),
    "fmod": _remainder(_trunc),
    "square": square,
    "power": power,
    "float_power": power,
    "ldexp": lambda values, exponents: multiply(values, exponents.map(np.exp2)),
    "sqrt": sqrt,
    "cbrt": _rising(np.cbrt, 4),
    "hypot": lambda x, y: sqrt(add(square(x), square(y))).opened(_either_infinite(x, y)),
    "exp": exp,
    "exp2": _exponential(np.exp2),
    "expm1": _scaled(_rising(np.expm1, 4)),
    "log": log,
    "log2": _rising(np.log2, 4, 0),
    "log10": _rising(np.log10, 4, 0),
    "log1p": _rising(np.log1p, 4, -1),
    "logaddexp": _log_add_exp,
    "sin": _sin,
    "cos": _cos,
    "tan": lambda values: divide(_sin(values), _cos(values)),
    "arcsin": _rising(np.arcsin, 4, -1, 1),
    "arccos": _negating(_rising(lambda end: np.arccos(-end), 4, -1, 1)),
    "arctan": _rising(np.arctan, 5),
    "arctan2": _angle,
    "sinh": _scaled(_rising(np.sinh, 4)),
    "cosh": lambda values: _scaled(_rising(np.cosh, 4))(absolute(values)),
    "tanh": _rising(np.tanh, 5),
    "arcsinh": _rising(np.arcsinh, 4),
    "arccosh": _rising(np.arccosh, 4, 1),
    "arctanh": _rising(np.arctanh, 5, -1, 1),
    "erf": _rising(erf, 16),
    "erfc": _negating(_scaled(_rising(_of_each(lambda value: math.erfc(-value)), 16))),
    "ndtr": lambda values: multiply(exactly(0.5), add(_ONE, RULES["erf"](divide(values, exactly(2**0.5))))),
    "xlogy": lambda x, y: chosen(
        exactly((x.size == 0) & ~y.nan & ~y.open), exactly(0.0), multiply(x, log(y))
    ),
    "expit": lambda values: divide(_ONE, add(_ONE, exp(values.negated()))),
}
