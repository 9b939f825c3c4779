"""The rules for steps that only move elements, such as indexing, reshaping, joining and padding."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import asarray

from opmatrix.api.arrays import Array
from opmatrix.oracle.derived.intervals import steps
from opmatrix.oracle.derived.intervals.interval import Interval, Undecided, Unfollowable, exactly, hull
from opmatrix.oracle.derived.intervals.ranks import Ranks, as_rows
from opmatrix.oracle.derived.intervals.value import (
    Value,
    facts_of,
    in_common,
    lifted,
    plain,
    values_in,
)

_MOST_ALTERNATIVES = 256
"""An index that may have more values than this leaves its launch undecided."""
_COPYING_MODES = {"constant", "edge", "reflect", "symmetric", "wrap"}


def moved(function: Callable[..., Any], operand: Any, *arguments: Any, **keys: Any) -> Any:
    """Apply a function that only moves elements. An uncertain index gives the hull of all it may pick."""
    value, indices = lifted(operand), values_in([arguments, keys])
    if doubtful := [each for each in indices if not each.ends.is_exact]:
        return Value(_over_alternatives(function, value, doubtful, arguments, keys), _facts(value, indices))
    if indices:
        arguments, keys = plain([arguments, keys])
    low = function(value.ends.low, *arguments, **keys)
    high = low if value.ends.low is value.ends.high else function(value.ends.high, *arguments, **keys)
    numbers = value.ranks and function(value.ranks.numbers, *arguments, **keys)

    def result(low: Array, high: Array, numbers: Any) -> Value:
        facts = value.facts if np.may_share_memory(low, value.ends.low) else _facts(value, indices)
        return Value(Interval(low, high), facts, value.ranks and Ranks(value.ranks.ranking, asarray(numbers)))

    if isinstance(low, list | tuple):
        return list(map(result, low, high, numbers or low))
    return result(low, high, numbers)


def filled(function: Callable[..., Any], operand: Any, *arguments: Any, **keys: Any) -> Any:
    """Apply a function that moves elements and also adds zeros. The result loses its ranks."""
    value = lifted(operand)
    return moved(function, Value(value.ends, value.facts), *arguments, **keys)


def joined(function: Callable[..., Any], operands: Any, *arguments: Any, **keys: Any) -> Value:
    parts = in_common([lifted(each) for each in operands])
    low = function([each.ends.low for each in parts], *arguments, **keys)
    if all(each.ends.low is each.ends.high for each in parts):
        return Value(exactly(low), facts_of(parts))
    return Value(Interval(low, function([it.ends.high for it in parts], *arguments, **keys)), facts_of(parts))


def padded(array: Any, pad_width: Any, mode: str = "constant", **keys: Any) -> Value:
    if mode not in _COPYING_MODES or keys.get("reflect_type") == "odd":
        raise Unfollowable(f"np.pad with mode {mode!r}")
    if "constant_values" not in keys:
        return lifted(filled(np.pad, array, pad_width, mode, **keys))
    value, filling = in_common([lifted(array), lifted(keys["constant_values"])])
    ends = (
        np.pad(a, plain(pad_width), constant_values=b) for a, b in zip(value.ends, filling.ends, strict=True)
    )
    return Value(Interval(*ends), facts_of([value, filling]))


def taken_along(arr: Any, indices: Any, axis: int | None = -1) -> Value:
    """Follow `take_along_axis`. Sorted keys taken at their own `argsort` are known even if they are tied."""
    value, ranks = lifted(arr), lifted(indices).ranks
    if ranks and axis is not None and value.ends.is_float:
        for order in (lambda ends: ends, Interval.negated):
            keys, rows = as_rows(order(value.ends), axis), as_rows(exactly(ranks.numbers), axis).low
            own_rows = (rows // ranks.ranking.places.low.shape[1] == np.arange(len(rows))[:, None]).all()
            if own_rows and len(rows) == len(keys.low) and all(map(np.array_equal, keys, ranks.ranking.keys)):
                return Value(order(ranks.keys()), facts_of([value]))
    return lifted(moved(np.take_along_axis, value, indices, axis))


def assign(target: Value, index: Any, operand: Any) -> None:
    """Write as `target[index] = operand` does."""
    value = lifted(operand)
    if isinstance(index, Value) and not index.ends.is_exact and index.ends.low.shape == target.ends.low.shape:
        if index.ends.low.dtype.kind != "b" or value.ends.low.size != 1:
            raise Undecided
        value, index = steps.selected(index, value, target), ...
    ends = value.floats if target.ends.is_float else steps.converted(value, target.ends.low.dtype).ends
    if target.ends.low is target.ends.high and ends.low is not ends.high:
        target.ends = Interval(target.ends.low, target.ends.low.copy())
    for own, given in zip(target.ends, ends, strict=True):
        own[plain(index)] = given
    facts = facts_of([target, value, *values_in(index)])
    target.facts.whole, target.facts.constant = facts.whole or not target.ends.is_float, facts.constant
    target.ranks = None


def _facts(value: Value, indices: list[Value]) -> Any:
    return facts_of([value, *indices], value.facts.whole)


def _over_alternatives(
    function: Callable[..., Any], value: Value, doubtful: list[Value], arguments: Any, keys: Any
) -> Interval:
    choices = [list(itertools.islice(_alternatives(each), _MOST_ALTERNATIVES + 1)) for each in doubtful]
    if math.prod(map(len, choices)) > _MOST_ALTERNATIVES:
        raise Undecided
    found = None
    for indices in itertools.product(*choices):
        own, own_keys = plain([arguments, keys], dict(zip(map(id, doubtful), indices, strict=True)))
        try:
            ends = value.ends.map(lambda end: function(end, *own, **own_keys))  # noqa: B023 - called at once
        except IndexError:
            raise Undecided from None
        if found and found.low.shape != ends.low.shape:
            raise Undecided
        found = hull(found, ends) if found else ends
    assert found
    return found


def _alternatives(indices: Value) -> Iterator[Array]:
    """Yield arrays of indices, among which each element has every value that it may have."""
    low, high = indices.ends
    if low.dtype.kind not in "iu":
        raise Undecided
    if not indices.ranks or (indices.ranks.numbers < 0).any():
        widest = int((high.astype(np.float64) - low).max())
        yield from (np.minimum(low + step, high) for step in range(widest + 1))
        return
    tied = low != high
    left = indices.ranks.ranking.candidates(indices.ranks.numbers[tied])
    picked = left.argmax(1)
    while left.any():
        picked = np.where(left.any(1), left.argmax(1), picked)
        left[np.arange(len(left)), picked] = False
        own = low.copy()
        own[tied] = picked
        yield own
