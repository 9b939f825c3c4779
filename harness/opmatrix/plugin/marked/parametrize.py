"""Gives a test its `target` parameter, as `pytest.mark.parametrize` would."""

import inspect
import unittest
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from opmatrix.plugin.marked import TARGETS

_WIDEST_FIRST = ("session", "package", "module", "class")


def takes_target(metafunc: pytest.Metafunc) -> bool:
    """Whether the test or a fixture asks for `target`, and the test doesn't give values for it itself."""
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
        if "target" in (map(str.strip, names.split(",")) if isinstance(names, str) else names):
            return False
    return "target" in metafunc.fixturenames


def why_no_target(node: Any, name: str) -> str:
    """Explains why no test under a node with `matrix_targets` took a target."""
    for owner, test in _tests(getattr(node, "cls", None), getattr(node, "obj", None)):
        if isinstance(owner, type) and issubclass(owner, unittest.TestCase):
            return (
                f"{owner.__name__} is a unittest.TestCase, whose methods pytest can't parametrize; "
                f"for {TARGETS}, make {test.__name__} a function or a method of a plain class"
            )
        target = inspect.signature(test).parameters.get("target")
        if target and target.default is not target.empty:
            return (
                f"{test.__name__} has a default for 'target', so {TARGETS} can't fill it; remove the default"
            )
    return f"{name} lacks a 'target' argument for {TARGETS}; add one that nothing else parametrizes"


def _tests(owner: object, held: object) -> Iterator[tuple[object, Any]]:
    if inspect.isroutine(held):
        yield owner, held
    elif inspect.ismodule(held) or inspect.isclass(held):
        for name, member in vars(held).items():
            if name.startswith("test") or (inspect.ismodule(held) and inspect.isclass(member)):
                yield from _tests(held, member)


def add_parameters(metafunc: pytest.Metafunc, parameters: Sequence[Any]) -> None:
    """Parametrizes by a marker, which pytest lets override even a parametrized `target` fixture."""
    metafunc.definition.add_marker(pytest.mark.parametrize("target", parameters, scope=_scope(metafunc)))


def _scope(metafunc: pytest.Metafunc) -> Any:
    """Returns the narrowest scope that the fixtures allow, since pytest reorders tests by wider ones."""
    fixtures = getattr(metafunc, "_arg2fixturedefs", None)  # pytest has no public way to these
    if fixtures is None:
        return "session"
    scopes = {
        each.scope for overrides in fixtures.values() for each in overrides if "target" in each.argnames
    }
    return next((each for each in _WIDEST_FIRST if each in scopes), "function")
