"""Makes NumPy's constructors give arrays of intervals while a reference runs.

NumPy lets an array take over a function only if it is among the arguments. Without this, a reference
couldn't write into `np.zeros(...)` or call `np.asarray`, and the steps from `np.arange(...)` would go unseen.
A few of SciPy's functions are replaced in the same way.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from opmatrix.oracle.derived.intervals import functions, movement, steps
from opmatrix.oracle.derived.intervals.array import followed
from opmatrix.oracle.derived.intervals.compositions import SCIPY
from opmatrix.oracle.derived.intervals.interval import Unfollowable
from opmatrix.oracle.derived.intervals.value import Value, lifted, plain, values_in

_Function = Callable[..., Any]
_LIBRARIES = ("numpy.", "scipy.", "ml_dtypes", "opmatrix.oracle.", "opmatrix.api.")
_MATH_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power"}


def is_library(frame: FrameType) -> bool:
    """Whether a frame is NumPy's or the harness's own, and not part of the reference."""
    return str(frame.f_globals.get("__name__")).startswith(_LIBRARIES)


def _created(original: _Function, *arguments: Any, **keys: Any) -> Any:
    made = original(*plain(arguments), **plain(keys))
    return functions.writable(made) if made.dtype.kind in "biuf" else made


def _empty(original: _Function, *arguments: Any, **keys: Any) -> Any:
    return _created(lambda: np.zeros_like(original(*plain(arguments), **plain(keys))))


def _full(original: _Function, shape: Any, fill_value: Any, dtype: Any = None, **_: Any) -> Any:
    return functions.writable(movement.moved(np.broadcast_to, fill_value, shape), dtype)


def _array(original: _Function, source: Any, dtype: Any = None, **keys: Any) -> Any:
    if not values_in(source):
        return _created(original, source, dtype, **keys)
    if original is not _ORIGINALS["array"] and isinstance(source, Value):
        return source if dtype is None or dtype == source.ends.low.dtype else steps.converted(source, dtype)
    return functions.writable(source, dtype)


_RULES: dict[str, _Function] = {
    **dict.fromkeys(("zeros", "ones", "arange", "linspace", "eye"), _created),
    **dict.fromkeys(("array", "asarray", "asanyarray", "ascontiguousarray"), cast(_Function, _array)),
    "empty": _empty,
    "full": _full,
}
_ORIGINALS = {name: getattr(np, name) for name in _RULES}
_VECTORIZED = np.vectorize.__call__


def _stand_in(name: str) -> _Function:
    """Make the replacement for a NumPy constructor. It acts only on calls in the reference's own code."""
    original = _ORIGINALS[name]

    def call(*arguments: Any, **keys: Any) -> Any:
        caller = sys._getframe(1)
        if is_library(caller) or name not in caller.f_code.co_names or getattr(np, name) is original:
            return original(*arguments, **keys)
        return followed(_RULES[name](original, *arguments, **keys))

    return call


def _vectorized(self: Any, *arguments: Any, **keys: Any) -> Any:
    """Follow `np.vectorize(math.erf)` and the like by the rule of that function."""
    if all(each.facts.constant for each in values_in(arguments)):
        return _VECTORIZED(self, *plain(arguments), **keys)
    name = getattr(self.pyfunc, "__name__", "")
    if getattr(self.pyfunc, "__module__", "") != "math":
        raise Unfollowable(f"np.vectorize({name})")
    return followed(steps.on_floats(_MATH_NAMES.get(name, name), *map(lifted, arguments)))


def _composed(original: _Function, rule: _Function) -> _Function:
    return lambda *arguments, **keys: (rule if values_in(arguments) else original)(*arguments, **keys)


def _namespaces(operator: type) -> list[dict[str, Any]]:
    """Return the globals of the operator's methods, and of the functions that those modules have imported."""
    members = [each for base in operator.__mro__ for each in vars(base).values()]
    own = {id(it.__globals__): it.__globals__ for it in members if isinstance(it, FunctionType)}
    helpers = [it for names in own.values() for it in names.values() if isinstance(it, FunctionType)]
    own |= {id(each.__globals__): each.__globals__ for each in helpers}
    return [each for each in own.values() if not str(each.get("__name__")).startswith(_LIBRARIES)]


@functools.cache
def _replacements(operator: type, special: ModuleType | None) -> list[tuple[dict[str, Any], str, Any, Any]]:
    """List each name to replace, with its namespace, its original and its stand-in."""
    found = [(vars(np), name, _ORIGINALS[name], _stand_in(name)) for name in _RULES]
    for name, rule in SCIPY.items() if special else ():
        found.append((vars(special), name, getattr(special, name), _composed(getattr(special, name), rule)))
    return found + [
        (names, name, original, stand_in)
        for names in _namespaces(operator)
        for _, name, original, stand_in in found
        if names.get(name) is original
    ]


@contextmanager
def creating_intervals(operator: type) -> Iterator[None]:
    """Replace the functions in their own modules, and wherever the operator's code has imported them."""
    replacements = _replacements(operator, sys.modules.get("scipy.special"))
    for names, name, _, stand_in in replacements:
        names[name] = stand_in
    np.vectorize.__call__ = _vectorized  # type: ignore[method-assign]
    try:
        yield
    finally:
        for names, name, original, _ in replacements:
            names[name] = original
        np.vectorize.__call__ = _VECTORIZED  # type: ignore[method-assign]
