"""The array that a reference gets in place of NumPy's. It hands each step to that step's rule."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opmatrix.api.arrays import Array
from opmatrix.oracle.derived.intervals import functions, movement, steps
from opmatrix.oracle.derived.intervals.compositions import COMPOSITIONS, log_sum_exp
from opmatrix.oracle.derived.intervals.interval import Unfollowable, truth
from opmatrix.oracle.derived.intervals.value import Value, facts_of, lifted, values_in

_AS_FUNCTIONS = {
    *("all", "any", "argmax", "argmin", "argsort", "clip", "copy", "cumprod", "cumsum", "diagonal", "dot"),
    *("max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze", "std"),
    *("sum", "swapaxes", "take", "trace", "var"),
}
"""The methods that take the arguments of NumPy's function of the same name."""


class Followed(Value, NDArrayOperatorsMixin):
    """An array of intervals with NumPy's interface.

    It doesn't inherit from `np.ndarray`, so NumPy can't compute with it except through our rules.
    """

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **keys: Any
    ) -> Any:
        mask = keys.pop("where", True) if method == "__call__" else True
        if ufunc is np.logaddexp and method == "reduce":
            return _written(log_sum_exp(operands[0], keys.pop("axis", 0), **keys), out and out[0])
        try:
            result = functions.applied(ufunc, method, *operands, **keys)
        except Unfollowable:
            if not all(each.facts.constant for each in values_in(operands)) or method == "at":
                raise
            result = functions.on_decided(getattr(ufunc, method), *operands, **keys)
        if mask is not True:
            result = steps.selected(mask, result, out[0] if out else np.nan)
        return _written(result, out and out[0])

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, keys: Any) -> Any:
        keys = dict(keys)
        out = keys.pop("out", None)
        if rule := functions.FUNCTIONS.get(function) or COMPOSITIONS.get(function):
            return _written(rule(*arguments, **keys), out)
        if all(each.facts.constant for each in values_in([arguments, keys])):
            return _written(functions.on_decided(function, *arguments, **keys), out)
        raise Unfollowable(f"{function.__module__.replace('numpy', 'np')}.{function.__name__}")

    def __getattr__(self, name: str) -> Any:
        if name in {"shape", "ndim", "size", "dtype", "itemsize"}:
            return getattr(self.ends.low, name)
        if name in {"T", "mT", "real"}:
            return followed(movement.moved(operator.attrgetter(name), self))
        if name in {"reshape", "transpose", "flatten"}:
            return lambda *arguments, **keys: followed(
                movement.moved(getattr(np.ndarray, name), self, *arguments, **keys)
            )
        if name in _AS_FUNCTIONS:
            return partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise Unfollowable(f"an array's {name}")

    def astype(self, dtype: Any, **_: Any) -> Any:
        return followed(steps.converted(self, dtype))

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getitem__(self, index: Any) -> Any:
        return followed(movement.moved(operator.getitem, self, index))

    def __setitem__(self, index: Any, value: Any) -> None:
        movement.assign(self, index, value)

    def __len__(self) -> int:
        return len(self.ends.low)

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def __bool__(self) -> bool:
        return bool(Value(truth(self.ends), facts_of([self])).decided())

    def __index__(self) -> int:
        if self.ends.low.ndim or self.ends.low.dtype.kind not in "iu":
            raise TypeError("only a single integer can be an index")
        return int(self.decided())

    def __int__(self) -> int:
        return int(steps.converted(self, np.int64).decided().item())

    def __float__(self) -> float:
        return float(self._plain("a conversion to a Python float").item())

    def item(self) -> Any:
        return self.reshape(()) if self.ends.is_float else self.decided().item()

    def tolist(self) -> Any:
        return self._plain("an array's tolist").tolist()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self._plain("a conversion to a plain array or a write into one"), dtype)

    def _plain(self, what: str) -> Array:
        """Convert to a plain array, which only integers and constants may become.

        Floats that depend on the inputs are refused, since the errors of their further steps would be lost.
        """
        if self.ends.is_float and not self.facts.constant:
            raise Unfollowable(what)
        return self.decided()


def followed(result: Any) -> Any:
    """Give a rule's result NumPy's interface."""
    if type(result) is Value:
        return Followed(result.ends, result.facts, result.ranks)
    return type(result)(map(followed, result)) if isinstance(result, list | tuple) else result


def _written(result: Any, out: Any) -> Any:
    """Store a result in a ufunc's `out` argument, if that can hold intervals.

    A plain array can't, so `plain += ...` binds the name to a new array. If the reference then reads the old
    array, its result leaves its own bound, and it is refused.
    """
    if isinstance(out, Value):
        movement.assign(out, ..., result)
        return out
    return followed(result if out is None else lifted(result))
