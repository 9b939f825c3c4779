"""Reads the two markers, and `TVM_TEST_TARGETS`."""

import linecache
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Declared
from opmatrix.planning.marked.prerequisites import Prerequisite, parse_prerequisite
from opmatrix.plugin.marked import REQUIRES, TARGETS

_VARIABLE = "TVM_TEST_TARGETS"
_WHEN_UNSET = "llvm;cuda;nvptx;vulkan -from_device=0;opencl;metal;rocm;hexagon"
_KEYWORDS = ("exclude", "xfail")
_Parameter: Any = type(pytest.param())


@dataclass(frozen=True)
class Marker:
    """The arguments of the `matrix_targets` markers that are closest to a test."""

    where: Location
    targets: tuple[Declared, ...]
    """It is empty for a test that takes whatever targets the run has."""
    parameters: Sequence[Any]
    """A `pytest.param` for each of the targets, with the marks and the id that the user gave it."""
    exclude: tuple[Declared, ...]
    xfail: tuple[Declared, ...]


def owner(node: Any) -> Any:
    """Returns the function, class or module whose `matrix_targets` holds for this test."""
    return next((each for each, _ in node.iter_markers_with_node(TARGETS)), None)


def read_targets(node: Any, where: Location) -> Marker:
    """Reads the `matrix_targets` markers of one node, which add up."""
    marks = [mark for mark in node.own_markers if mark.name == TARGETS]
    for name in (name for mark in marks for name in mark.kwargs if name not in _KEYWORDS):
        raise InputError(unknown("argument", name, _KEYWORDS, TARGETS), where)
    arguments = [each for mark in marks for each in mark.args]
    parameters = [each if isinstance(each, _Parameter) else pytest.param(each) for each in _flat(arguments)]
    if arguments and not parameters:
        raise InputError(
            f"the list of targets is empty; with no argument, {TARGETS} reads {_VARIABLE}", where
        )
    if any(len(each.values) != 1 for each in parameters):
        raise InputError(f"in {TARGETS}, each pytest.param holds one target", where)

    def declared(spellings: Iterable[object]) -> tuple[Declared, ...]:
        return tuple(declare(_plain(each), where) for each in spellings)

    exclude, xfail = (declared(_flat(mark.kwargs.get(name, ()) for mark in marks)) for name in _KEYWORDS)
    return Marker(where, declared(each.values[0] for each in parameters), parameters, exclude, xfail)


def default_targets(marker: Location) -> list[Declared]:
    where = Location(f"{marker}: {_VARIABLE}")
    spellings = [each for each in os.environ.get(_VARIABLE, _WHEN_UNSET).split(";") if each.strip()]
    if not spellings:
        raise InputError("it is empty; unset it, or list targets as in 'llvm;cuda'", where)
    return [declare(each, where) for each in spellings]


def read_prerequisites(
    item: pytest.Item, line_of: Callable[[Any, str], Location]
) -> tuple[Prerequisite, ...]:
    prerequisites: list[Prerequisite] = []
    for node, mark in item.iter_markers_with_node(REQUIRES):
        where, names = line_of(node, REQUIRES), list(_flat(mark.args))
        if mark.kwargs or not names:
            raise InputError(f"{REQUIRES} takes one or more names, as in {REQUIRES}('avx2')", where)
        prerequisites += [parse_prerequisite(each, where) for each in names]
    return tuple(prerequisites)


def find_line(node: Any, name: str) -> Location:
    """Searches the source for a node's marker of this name, since pytest doesn't keep its line."""
    path, start = node.reportinfo()[:2] if hasattr(node, "reportinfo") else (node.path, 0)
    lines = linecache.getlines(str(path))
    if isinstance(node, pytest.Module):
        start = next((index for index, text in enumerate(lines) if text.startswith("pytestmark")), 0)
    line = start = max(start or 0, 0)
    for index in range(start, len(lines)):
        if name in lines[index]:
            line = index
        if name in lines[index] or lines[index].lstrip().startswith(("def ", "async def ")):
            break
    return Location(os.path.relpath(path, node.config.rootpath), line + 1)


def _flat(values: Iterable[object]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple) and not isinstance(value, _Parameter):
            yield from _flat(value)
        else:
            yield value


def _plain(value: object) -> object:
    """Converts a target to the values that YAML would give. A `tvm.target.Target` prints as JSON."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if hasattr(value, "kind") else value
