"""Defines what is known of each array in a reference, and turns plain operands into that form."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import asarray

from opmatrix.api.arrays import Array
from opmatrix.oracle.derived.intervals.interval import Interval, Undecided, Unfollowable, exactly, highest
from opmatrix.oracle.derived.intervals.model import WHOLE_LIMIT, constant
from opmatrix.oracle.derived.intervals.ranks import Ranks


@dataclass
class Facts:
    """What holds for all elements of an array. Views share this, since a write to one changes the others."""

    whole: bool = False
    """The elements are whole numbers by construction, and not by the luck of the inputs."""
    constant: bool = False
    """The elements don't depend on the operator's inputs."""


class Value:
    """An array of intervals. `Followed` gives it NumPy's interface."""

    def __init__(self, ends: Interval, facts: Facts, ranks: Ranks | None = None) -> None:
        if not type(ends.low) is type(ends.high) is np.ndarray:  # NumPy gives scalars for arrays with no axes
            ends = ends.map(asarray)
        self.ends, self.facts, self.ranks = ends, facts, ranks
        facts.whole |= ends.low.dtype.kind != "f"

    @property
    def floats(self) -> Interval:
        """The intervals as floats. float32 rounds an integer beyond 2**24."""
        if self.ends.is_float:
            return self.ends
        wide = self.ends.map(lambda end: end.astype(np.float64))
        if highest(wide.size) <= WHOLE_LIMIT:
            return wide
        return Interval(constant(wide.low).low, constant(wide.high).high)

    def decided(self) -> Array:
        """Return the only value that each element can have, as Python's own code needs it."""
        if self.ends.is_exact:
            return self.ends.low
        if self.facts.constant and self.ends.is_float:
            return asarray((self.ends.low + self.ends.high) / 2)
        raise Undecided


def lifted(operand: Any) -> Value:
    """Return any operand as intervals. A plain array or number is a constant."""
    if isinstance(operand, Value):
        return operand
    if type(operand) is float and operand:  # `_number` would take -0.0 for the 0.0 that it remembers
        facts = Facts(whole=operand.is_integer() or math.isinf(operand), constant=True)
        return Value(_number(operand).map(np.ndarray.copy), facts)
    if isinstance(operand, list | tuple) and values_in(operand):
        parts = in_common([lifted(each) for each in operand])
        ends = Interval(*(np.stack(each) for each in zip(*(it.ends for it in parts), strict=True)))
        return Value(ends, facts_of(parts))
    array = asarray(operand)
    if array.dtype.kind in "biu":
        return Value(exactly(array), Facts(constant=True))
    if array.dtype.kind in "cOSU":
        raise Unfollowable(f"an array of {array.dtype}")
    array = array.astype(np.float64)
    return Value(constant(array), Facts(whole=bool((np.floor(array) == array).all()), constant=True))


@functools.lru_cache
def _number(number: float) -> Interval:
    return constant(asarray(number))


def in_common(parts: list[Value]) -> list[Value]:
    """Make floats of all the parts if any of them is one."""
    if any(each.ends.is_float for each in parts):
        return [each if each.ends.is_float else Value(each.floats, facts_of([each])) for each in parts]
    return parts


def facts_of(operands: list[Value], whole: bool | None = None) -> Facts:
    """Return the facts of a result. Unless `whole` is given, it is whole if all its operands are."""
    all_whole = all_constant = True
    for each in operands:
        all_whole &= each.facts.whole
        all_constant &= each.facts.constant
    return Facts(all_whole if whole is None else whole, all_constant)


def values_in(arguments: Any) -> list[Value]:
    """List the arrays of intervals among arguments, which may be nested."""
    found, waiting = [], [arguments]
    for each in waiting:
        if each is None or type(each) is int:
            continue
        if isinstance(each, (list, tuple)):
            waiting += each
        elif isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, slice):
            waiting += each.start, each.stop, each.step
        elif isinstance(each, Value):
            found.append(each)
    return found


def plain(arguments: Any, given: dict[int, Array] | None = None) -> Any:
    """Replace each array of intervals among arguments by its only value, or by the one `given` for its id."""
    if isinstance(arguments, Value):
        return (given[id(arguments)] if given and id(arguments) in given else arguments.decided())[()]
    if isinstance(arguments, dict):
        return {key: plain(each, given) for key, each in arguments.items()}
    if isinstance(arguments, slice):
        return slice(*plain([arguments.start, arguments.stop, arguments.step], given))
    if isinstance(arguments, list | tuple):
        return (list if isinstance(arguments, list) else tuple)(plain(each, given) for each in arguments)
    return arguments
