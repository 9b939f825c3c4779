"""A fold: a small workload whose tensors, laid out as tiles, are those of a large one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.oracle.folding.dimensions import Dimension, shortened, tensors_of
from opmatrix.oracle.folding.tiling import Repeated, Sampled, Tiling

_CLOSE = 1e-9


class Period(NamedTuple):
    """Folds a dimension of the output by repeating a period of `units` units."""

    units: int
    edge: int = 0
    """For a sliding window, the number of units at each end that padding may make different."""


class Sample(NamedTuple):
    """Folds a reduced dimension by keeping some ranges, and filling the rest with a neutral value."""

    stretches: tuple[tuple[int, int], ...]
    background: float


Ways = Mapping[Dimension, Period | Sample]


@dataclass(frozen=True)
class Fold:
    large: Params
    small: Params
    inputs: Mapping[str, Tiling]
    output: Tiling
    ways: Ways

    @np.errstate(all="ignore")
    def holds(self) -> bool:
        """Test on random inputs that the large reference and bound are the small ones, laid out as tiles."""
        random = np.random.default_rng(0)
        for least in (-1, 0):  # a logarithm may need positive inputs
            small = [random.uniform(least, 1, each.shape) for each in self.small.inputs().values()]
            large = [tiling.expanded(each) for tiling, each in zip(self.inputs.values(), small, strict=True)]
            try:
                wanted, got = _results(self.small, small), _results(self.large, large)
            except Exception:  # the usual trials will report what is wrong with the reference
                return False
            if not all(_close(self.output.expanded(a), b) for a, b in zip(wanted, got, strict=True)):
                return False
            if np.isfinite(wanted[0]).all():
                return True
        return bool(np.isfinite(wanted[0]).any())

    def as_launched(self, name: str, values: Array) -> Array:
        """Return a small input as the large launch has it. Under a window, only its first period is used."""
        for axis, each in enumerate(self.inputs[name].axes):
            if isinstance(each, Repeated) and each.period < values.shape[axis]:
                values = values.take(np.arange(values.shape[axis]) % each.period, axis)
        return values


def folded(large: Params, ways: Ways) -> Fold | None:
    """Make the fold, without testing that it holds. Return `None` if the small workload isn't valid."""
    cuts = {dimension: _cut(dimension.units(large), way) for dimension, way in ways.items()}
    if min(cuts.values()) <= 0 or not (small := shortened(large, cuts)):
        return None
    shapes = [each.shape for each in tensors_of(large)]
    axes: list[list[Repeated | Sampled]] = [[Repeated(it, it) for it in shape] for shape in shapes]
    background = 0.0
    for dimension, way in ways.items():
        for tensor, axis, slope in dimension.slopes:
            extent = shapes[tensor][axis]
            kept = extent - cuts[dimension] * slope
            if isinstance(way, Sample):
                if Sampled(extent, way.stretches).kept != kept:
                    return None
                axes[tensor][axis], background = Sampled(extent, way.stretches), way.background
            elif way.edge and tensor == len(shapes) - 1:
                head, period = way.edge * slope, way.units * slope
                axes[tensor][axis] = Repeated(extent, period, head, kept - head - period)
            else:
                axes[tensor][axis] = Repeated(extent, way.units * slope)
    *inputs, output = (Tiling(tuple(each), background) for each in axes)
    fold = Fold(large, small, dict(zip(large.inputs(), inputs, strict=True)), output, ways)
    windowed = any(isinstance(way, Period) and way.edge for way in ways.values())
    return Fold(large, _periodic(fold), fold.inputs, output, ways) if windowed else fold


def _cut(units: int, way: Period | Sample) -> int:
    if isinstance(way, Sample):
        return units - Sampled(units, way.stretches).kept
    spare = units - way.units - 2 * way.edge
    return spare - spare % way.units if way.edge else spare  # the far edge must meet the period in phase


def _periodic(fold: Fold) -> Params:
    """Give the small workload a reference that repeats its inputs first, since windows straddle the tiles."""
    operator: Any = type(fold.small)

    def reference(self: Params, *inputs: Array) -> Any:
        return operator.reference(self, *map(fold.as_launched, fold.inputs, inputs))

    members = {"reference": reference, "__module__": operator.__module__}
    periodic: type[Params] = type(operator)(operator.__name__, (operator,), members)
    return periodic.model_validate_json(fold.small.model_dump_json())


def _results(params: Params, inputs: list[Array]) -> list[Array]:
    functions = filter(None, [params.reference, getattr(params.arithmetic(), "error", None)])
    results = (function(*(each.copy() for each in inputs)) for function in functions)
    return [np.broadcast_to(np.asarray(each, np.float64), params.output().shape) for each in results]


def _close(one: Array, other: Array) -> bool:
    sizes = np.abs(one[np.isfinite(one)])
    scale = float(np.median(sizes[:: 1 + math.isqrt(sizes.size)])) if sizes.size else 0
    return bool(np.allclose(one, other, _CLOSE, _CLOSE * scale, equal_nan=True))
