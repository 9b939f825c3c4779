"""Functions for references, which say what plain NumPy can't. `docs/derived-bounds.md` describes them.

Each takes plain arrays as well as the arrays of intervals on which a bound is derived.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from opmatrix.api.dtypes import dtype_name

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _dispatched(function: _Function) -> _Function:
    """Let any argument that isn't a plain array take the call, as NumPy's own functions do."""

    @functools.wraps(function)
    def call(*arguments: Any, **keys: Any) -> Any:
        for each in (*arguments, *keys.values()):
            if hasattr(each, "__array_function__") and not isinstance(each, np.ndarray):
                return each.__array_function__(call, (type(each),), arguments, keys)
        return function(*arguments, **keys)

    return cast(_Function, call)


@_dispatched
def roundable(values: Any, dtype: str) -> Any:
    """Mark values that a kernel may round to this dtype, as flash attention does with its weights."""
    dtype_name(dtype)
    return values


@_dispatched
def unjudged(values: Any, where: Any) -> Any:
    """Mark the values at which `where` is true as open: a kernel may give anything there, even NaN."""
    return values


@_dispatched
def erf(values: Any) -> Any:
    """The error function, which NumPy lacks."""
    array = np.asarray(values, np.float64)
    return np.fromiter(map(math.erf, array.ravel().data), np.float64, array.size).reshape(array.shape)
