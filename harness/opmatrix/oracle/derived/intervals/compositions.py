"""NumPy's functions that are followed as the simpler steps of which they consist.

The arrays here have NumPy's interface, so each function is written as a reference would write it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opmatrix.oracle.derived.intervals.interval import Unfollowable


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
    total = np.sum(a.astype(np.float64), axis, keepdims=keepdims, where=where)
    if where is True:
        return total / (a.size // max(total.size, 1))
    return total / np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)


def var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    squares = np.sum(np.square(a - mean(a, axis, keepdims=True)), axis, keepdims=keepdims)
    return squares / (a.size // max(squares.size, 1) - ddof)


def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    if np.shape(weights) != np.shape(a):
        weights = np.moveaxis(np.broadcast_to(weights, np.moveaxis(a, axis, -1).shape), -1, axis)
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def median(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    row = np.moveaxis(np.sort(a, axis), axis or 0, 0)
    middle = row[len(row) // 2] if len(row) % 2 else (row[len(row) // 2 - 1] + row[len(row) // 2]) / 2
    shape = np.sum(np.zeros(a.shape), axis, keepdims=keepdims).shape
    return np.where(np.isnan(row[-1]), np.nan, middle).reshape(shape)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in {None, "fro"} and (x.ndim if axis is None else np.size(axis)) > 1:
        raise Unfollowable(f"np.linalg.norm of a matrix, with ord={ord}")
    if ord in {None, "fro", 2}:
        return np.sqrt(np.sum(np.square(x), axis, keepdims=keepdims))
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord) if ord else np.sum(x != 0, axis)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, extreme in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        a = a if limit is None else extreme(a, limit)
    return a


def rounded(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind != "f" and decimals >= 0:
        return a
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    row = np.moveaxis(a, axis, 0)
    for _ in range(n):
        row = row[1:] - row[:-1]
    return np.moveaxis(row, 0, axis)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    """Replace NaN. An infinity stays unless it is given a value, since the default depends on the dtype."""
    for infinity, given in ((math.inf, posinf), (-math.inf, neginf)):
        x = x if given is None else np.where(x == infinity, given, x)
    return np.where(np.isnan(x), nan, x)


def along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *arguments: Any, **keys: Any) -> Any:
    rows, axis = np.moveaxis(arr, axis, -1), axis % arr.ndim
    results = np.stack([func1d(row, *arguments, **keys) for row in rows.reshape(-1, rows.shape[-1])])
    results = results.reshape(*rows.shape[:-1], *results.shape[1:])
    own = range(arr.ndim - 1, results.ndim)
    return np.moveaxis(results, own, range(axis, axis + len(own)))


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    index: list[Any] = list(np.indices(arr.shape, sparse=True))
    index[axis] = indices
    arr[tuple(index)] = values


def interpolated(x: Any, xp: Any, fp: Any) -> Any:
    """Add up each segment's rise, as far as `x` has come through it."""
    spans = np.clip((np.expand_dims(x, -1) - xp[:-1]) / np.diff(xp), 0, 1)
    return fp[0] + np.sum(spans * np.diff(fp), -1)


def crossed(*indices: Any) -> tuple[Any, ...]:
    axes = range(len(indices))
    return tuple(
        np.reshape(it, [-1 if own == axis else 1 for own in axes]) for axis, it in enumerate(indices)
    )


def grid(*ranges: Any, indexing: str = "xy", sparse: bool = False) -> Any:
    parts = crossed(*ranges)
    if indexing == "xy" and len(parts) > 1:
        parts = tuple(np.swapaxes(each, 0, 1) for each in parts)
    return parts if sparse else np.broadcast_arrays(*parts)


def softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(x - np.max(x, axis, keepdims=True))
    return terms / np.sum(terms, axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = x - np.max(x, axis, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def log_sum_exp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    top = np.max(a, axis, keepdims=True)
    total = np.log(np.sum(np.exp(a - top), axis, keepdims=keepdims))
    return total + top.reshape(total.shape)


SCIPY: dict[str, Callable[..., Any]] = {
    "softmax": softmax,
    "log_softmax": log_softmax,
    "logsumexp": log_sum_exp,
}
"""The functions of `scipy.special` that aren't ufuncs, and so convert their arguments to plain arrays."""
COMPOSITIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.mean: mean,
    np.var: var,
    np.std: lambda *arguments, **keys: np.sqrt(var(*arguments, **keys)),
    np.average: average,
    np.median: median,
    np.linalg.norm: norm,
    np.clip: clip,
    np.round: rounded,
    np.around: rounded,
    np.diff: diff,
    np.interp: interpolated,
    np.ix_: crossed,
    np.meshgrid: grid,
    np.partition: lambda a, kth, axis=-1: np.sort(a, axis),  # a sorted row is partitioned too
    np.select: select,
    np.nan_to_num: nan_to_num,
    np.apply_along_axis: along_axis,
    np.put_along_axis: put_along_axis,
    np.ptp: lambda a, axis=None, **keys: np.max(a, axis, **keys) - np.min(a, axis, **keys),
    np.trace: lambda a, *arguments, **keys: np.sum(np.diagonal(a, *arguments, **keys), -1),
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.count_nonzero: lambda a, axis=None, **keys: np.sum(a != 0, axis, **keys),
    np.nansum: lambda a, axis=None, **keys: np.sum(a, axis, where=~np.isnan(a), **keys),
    np.nanmean: lambda a, axis=None, **keys: mean(a, axis, where=~np.isnan(a), **keys),
    np.nanmax: lambda a, axis=None, **keys: np.fmax.reduce(a, axis, **keys),
    np.nanmin: lambda a, axis=None, **keys: np.fmin.reduce(a, axis, **keys),
    np.isneginf: lambda x: x == -math.inf,
    np.isposinf: lambda x: x == math.inf,
    np.append: lambda arr, values, axis=None: np.concatenate([arr, values], axis),
    np.broadcast_arrays: lambda *arrays: tuple(
        np.broadcast_to(each, np.broadcast_shapes(*map(np.shape, arrays))) for each in arrays
    ),
    np.copyto: lambda dst, src, where=True: dst.__setitem__(..., np.where(where, src, dst)),
}
