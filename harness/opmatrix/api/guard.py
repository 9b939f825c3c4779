"""Turns the mistakes in a backend's description into messages that name the method and its line."""

import functools
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opmatrix.api.backend import Backend
from opmatrix.api.options import Options
from opmatrix.base.errors import InputError, Location
from opmatrix.machine.host import Host
from opmatrix.machine.target import Cost, Resolved, Target


def _instance_of(expected: type) -> Callable[[object], object]:
    def check(value: object) -> object:
        if not isinstance(value, expected):
            raise TypeError(f"an instance of {expected.__name__}")
        return value

    return check


def _text(value: object) -> object:
    """Check for a string. `None` counts as an empty one, so a method with nothing to say needn't return."""
    return _instance_of(str)("" if value is None else value)


def _list_of(check: Callable[[object], object], what: str) -> Callable[[object], object]:
    def check_all(value: object) -> object:
        try:
            if isinstance(value, str) or not isinstance(value, Iterable):
                raise TypeError
            return [check(each) for each in value]
        except TypeError:
            raise TypeError(f"a list of {what}") from None

    return check_all


def _cost(value: object) -> object:
    if not (isinstance(value, Cost) and value.build >= 0 and value.products > 0):
        raise TypeError("a Cost of positive numbers")
    return value


_names = _list_of(_instance_of(str), "names")
_RESULTS: dict[str, Callable[[object], object]] = {
    "find_library": _text,
    "missing": _text,
    "needs": _names,
    "usual_libraries": _names,
    "trial_targets": _list_of(_names, "lists of targets"),
    "complete": _instance_of(Options),
    "identity": _instance_of(Options),
    "inspect": _instance_of(Host),
    "promises": _instance_of(Mapping),
    "resolve": _instance_of(Resolved),
    "numerics": _list_of(_instance_of(Mapping), "dicts"),
    "pin": _instance_of(Target),
    "cost": _cost,
    "close": lambda _: None,
}


def guarded(description: type[Backend], where: Location) -> Backend:
    """Make an instance whose methods raise only `InputError`, and return only what they are meant to."""

    def call(name: str, method: Callable[..., Any], *arguments: object) -> Any:
        try:
            result = method(*arguments)
        except InputError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = next((each for each in reversed(frames) if each.filename == where.source), frames[-1])
            cause = f"the backend {description.name} fails: {type(error).__name__}: {error}"
            raise InputError(cause, Location(frame.filename, frame.lineno)) from None
        try:
            return _RESULTS[name](result) if name in _RESULTS else result
        except TypeError as error:
            raise InputError(
                f"{description.name}'s {name}() must return {error}, not {result!r}", where
            ) from None

    backend: Backend = call("__init__", description)
    for name in _RESULTS:
        setattr(backend, name, functools.partial(call, name, getattr(backend, name)))
    return backend
