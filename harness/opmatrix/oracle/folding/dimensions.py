"""Finds the ways in which a workload can be made smaller, by lowering its fields and watching its tensors."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from opmatrix.api.params import Params
from opmatrix.api.signature import Tensor

_Path = tuple[str | int, ...]
_LEAST_VALUE = 4
_MOST_FIELDS = 3
_MOST_NUMBERS = 12
"""Only a workload's largest numbers are tried, since a list may hold hundreds."""
_USUAL_STEPS = (1, 2, 3, 4, 8, 16, 32, 64, 128, 256)


class Dimension(NamedTuple):
    """Parameters that change together, such as a batch size. A unit is their smallest valid change."""

    steps: tuple[tuple[_Path, int], ...]
    """What one unit adds to each field."""
    slopes: tuple[tuple[int, int, int], ...]
    """The axes that it moves: a tensor's number in `tensors_of`, the axis, and what one unit adds to that."""
    in_output: bool

    def units(self, params: Params) -> int:
        tensors = tensors_of(params)
        return min(tensors[tensor].shape[axis] // slope for tensor, axis, slope in self.slopes)

    def overlaps(self, other: "Dimension") -> bool:
        axes = {each[:2] for each in self.slopes}
        return any(each[:2] in axes for each in other.slopes)


def tensors_of(params: Params) -> list[Tensor]:
    return [*params.inputs().values(), params.output()]


def size_of(params: Params) -> int:
    return sum(each.size for each in tensors_of(params)) + params.scratch()


def dimensions_of(params: Params) -> list[Dimension]:
    """List the dimensions that scale some extents. The caller must test whether each can be repeated."""
    numbers = dict(_numbers(params.model_dump(mode="json"), ()))
    steps = sorted({*_USUAL_STEPS, *(each for each in numbers.values() if each > 0)})
    largest = sorted(numbers, key=numbers.__getitem__, reverse=True)[:_MOST_NUMBERS]
    large = [path for path, value in numbers.items() if value >= _LEAST_VALUE and path in largest]
    found: list[Dimension] = []
    for count in range(1, _MOST_FIELDS + 1):
        for paths in itertools.combinations(large, count):
            least = min(numbers[path] for path in paths)
            if any(numbers[path] % least for path in paths):
                continue
            if {path for each in found for path, _ in each.steps}.issuperset(paths):
                continue
            tried = (
                _measured(params, tuple((path, step * numbers[path] // least) for path in paths))
                for step in steps
                if step * _LEAST_VALUE <= least
            )
            found += itertools.islice(filter(None, tried), 1)
    return found


def shortened(params: Params, cuts: Mapping[Dimension, int]) -> Params | None:
    """Remove the given number of units from each dimension. Return `None` if the tensors don't follow."""
    shapes = [list(each.shape) for each in tensors_of(params)]
    for dimension, cut in cuts.items():
        for tensor, axis, slope in dimension.slopes:
            shapes[tensor][axis] -= cut * slope
    made = _lowered(params, [(path, cut * step) for it, cut in cuts.items() for path, step in it.steps])
    return made if made and [list(each.shape) for each in tensors_of(made)] == shapes else None


def with_numbers_near(params: Params, place: int) -> Iterator[Params]:
    """Yield variants in which one large parameter that changes no extent is lowered to `place`.

    Such a parameter may be an index, like the end of a mask, that a short workload would never reach.
    """
    for path, value in _numbers(params.model_dump(mode="json"), ()):
        made = abs(value) > place and _lowered(params, [(path, value - (place if value > 0 else -place))])
        if made and tensors_of(made) == tensors_of(params):
            yield made


def _measured(params: Params, steps: tuple[tuple[_Path, int], ...]) -> Dimension | None:
    if not (lower := _lowered(params, steps)):
        return None
    before, after = tensors_of(params), tensors_of(lower)
    if [(len(it.shape), it.dtype) for it in before] != [(len(it.shape), it.dtype) for it in after]:
        return None
    slopes = tuple(
        (tensor, axis, extent - after[tensor].shape[axis])
        for tensor, each in enumerate(before)
        for axis, extent in enumerate(each.shape)
        if extent != after[tensor].shape[axis]
    )
    output = len(before) - 1
    if not slopes or slopes[0][0] == output or any(slope < 0 for *_, slope in slopes):
        return None
    dimension = Dimension(steps, slopes, in_output=slopes[-1][0] == output)
    # Under a stride, the output's extent may follow one cut and not the next.
    cuts = 2, max(dimension.units(params) // 2, 1)
    return dimension if all(shortened(params, {dimension: cut}) for cut in cuts) else None


def _lowered(params: Params, amounts: Sequence[tuple[_Path, int]]) -> Params | None:
    fields = params.model_dump(mode="json")
    for (*parents, last), amount in amounts:
        holder: Any = fields
        for key in parents:
            holder = holder[key]
        holder[last] -= amount
    try:
        made = type(params).model_validate_json(json.dumps(fields))
        tensors_of(made), made.arithmetic()
    except Exception:  # an operator's own code may refuse a workload in any way
        return None
    return made


def _numbers(value: object, path: _Path) -> Iterator[tuple[_Path, int]]:
    if type(value) is int:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(item, (*path, key))
