"""Follows a reference step by step, to bound what a kernel gets if it rounds each step to a 16-bit dtype.

The reference runs on intervals. Each is stored as a complex number, with its lower end as the real part and
its upper end as the imaginary part, so that NumPy's reshaping, indexing and `where` carry both ends.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.numerics import Numerics
from opmatrix.oracle.maker import Inputs
from opmatrix.oracle.numerics.scope import Inapplicable
from opmatrix.oracle.trial import rounded

_Ends = tuple[Array, Array]
_FLOAT32_STEP = 2.0**-21
"""The relative error, 4 float32 ULPs, that a step may have before it is rounded."""
_ROUNDING_NOTHING = (np.negative, np.positive, np.absolute, np.maximum, np.minimum)


def stepwise_limits(params: Params, inputs: Inputs, expected: Array, numerics: Numerics) -> _Ends:
    """Return the least and the greatest result, before its last rounding. The inputs are in float64."""
    kind = type("Intervals", (_Intervals,), {"stored_as": DTYPES[params.dtype], "numerics": numerics})
    try:
        results = [
            np.asarray(
                params.reference(*(_packed(it[launch], it[launch]).view(kind) for it in inputs.values()))
            )
            for launch in range(len(expected))
        ]
    except Exception as error:
        raise Inapplicable(f"the reference's steps can't be followed: {error}") from None
    low, high = _ends(np.stack(results))
    slack = 2.0**-40 * np.abs(expected)
    if not np.iscomplexobj(results[0]) or ((expected < low - slack) | (expected > high + slack)).any():
        raise Inapplicable("the reference's steps can't be followed: it converts its inputs")
    return low, high


def _packed(low: Any, high: Any) -> Array:
    both = np.empty(np.broadcast_shapes(np.shape(low), np.shape(high)), np.complex128)
    both.real, both.imag = low, high
    return both


def _ends(value: Any) -> _Ends:
    array = np.asarray(value)
    return (array.real, array.imag) if np.iscomplexobj(array) else (array, array)


class _Intervals(np.ndarray[Any, Any]):
    """A value is rounded when a later step uses it, so the last step's rounding is left to the judge."""

    stored_as: ClassVar[DType]
    numerics: ClassVar[Numerics]

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **keys: Any
    ) -> Any:
        exact = ufunc in _ROUNDING_NOTHING
        ends = [_ends(each) if exact else self._stored(*_ends(each)) for each in operands]
        keys.pop("dtype", None)
        if method == "reduce" and ufunc in (np.add, np.maximum, np.minimum):
            low, high = (ufunc.reduce(each, **keys) for each in ends[0])
            if ufunc is np.add and self.numerics.accumulator:
                error = self._error_of_sum(np.maximum(*map(np.abs, ends[0])), keys)
                low, high = low - error, high + error
        elif method != "__call__" or ufunc.signature:
            raise TypeError(f"{ufunc.__name__} isn't supported")
        elif (plain := ufunc(*(low for low, _ in ends))).dtype == bool:
            return plain
        else:
            low, high = self._over_corners(ufunc, ends)
        result = _packed(low, high).view(type(self))
        if out:
            out[0][...] = result
        return out[0] if out else result

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, keys: Any) -> Any:
        if function in (np.dot, np.einsum, np.tensordot):
            raise TypeError(f"{function.__name__} isn't supported")
        if function is np.where:
            result = np.where(arguments[0], *(_packed(*_ends(each)) for each in arguments[1:]))
        else:
            result = super().__array_function__(function, types, arguments, keys)
        return result.view(type(self)) if type(result) is np.ndarray and np.iscomplexobj(result) else result

    def var(self, axis: Any = None, *_: Any, ddof: float = 0, keepdims: Any = False, **__: Any) -> Any:
        """NumPy's own would treat the intervals as complex numbers."""
        squares = np.square(self - self.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims is True)
        return squares / (self.size // squares.size - ddof)

    def std(self, *arguments: Any, **keys: Any) -> Any:
        return np.sqrt(self.var(*arguments, **keys))

    def _stored(self, low: Array, high: Array) -> _Ends:
        """Widen an interval by one rounding, unless it is a single number that the dtype holds."""
        dtype = self.stored_as
        held = (low == high) & (rounded(np.asarray(low, np.float64), dtype) == low)

        def moved(end: Array, sign: int) -> Array:
            step = np.maximum(np.abs(end) * 2.0**-dtype.precision, 2.0 ** (dtype.least_exponent - 1))
            far = end + sign * (step + np.abs(end) * _FLOAT32_STEP)
            far = np.where(far * end < 0, 0, far)  # no rounding changes a sign
            far = np.where(sign * far > dtype.largest, sign * np.inf, far)
            return np.where(held | np.isinf(end) | (end == 0), end, far)

        low, high = moved(low, -1), moved(high, 1)
        if self.numerics.subnormals:
            least = 2.0**dtype.min_exponent
            low, high = (
                np.where((low > 0) & (low < least), 0, low),
                np.where((high < 0) & (high > -least), 0, high),
            )
        return low, high

    def _over_corners(self, ufunc: np.ufunc, ends: list[_Ends]) -> _Ends:
        """Evaluate a step at its operands' ends and at zero, between which the usual ones are monotonic."""
        points = [(low, high, np.clip(0, low, high)) for low, high in ends]
        results = [ufunc(*corner) for corner in itertools.product(*points)]
        low, high = functools.reduce(np.fmin, results), functools.reduce(np.fmax, results)
        if ufunc is np.divide:  # it may be a product with a rounded reciprocal
            share = 2.0**-self.stored_as.precision
            low, high = low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high))
        open_ended = np.isnan(results).any(0) & (ufunc.nin > 1)
        if ufunc in (np.divide, np.reciprocal):
            open_ended |= (ends[-1][0] <= 0) & (ends[-1][1] >= 0)
        return np.where(open_ended, -np.inf, low), np.where(open_ended, np.inf, high)

    def _error_of_sum(self, sizes: Array, keys: dict[str, Any]) -> Array:
        """Each addition costs one rounding of the whole sum, and those of tiny terms cost one together."""
        kept: dict[str, Any] = {**keys, "keepdims": True}
        rounding = 2.0**-self.stored_as.precision * sizes.sum(**kept)
        count = sizes.size // rounding.size
        tiny = sizes <= rounding / count
        steps = (~tiny).sum(**kept) - 1 + (tiny & (sizes > 0)).any(kept.get("axis"), keepdims=True)
        return np.asarray((np.maximum(steps, 0) * rounding).sum(**keys))
