"""Chooses how to fold a large workload, and confirms each guess against the operator's own reference."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from opmatrix.api.arithmetic import Derived, Selection, SumOfProducts
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.oracle.folding.dimensions import (
    Dimension,
    dimensions_of,
    shortened,
    size_of,
    tensors_of,
    with_numbers_near,
)
from opmatrix.oracle.folding.fold import Fold, Period, Sample, folded

WANTED_ELEMENTS = 2**21
"""The size at which a fold is small enough."""
MOST_ELEMENTS = 2**25
"""A fold that stays above this has its reductions sampled too."""
_WANTED_PRODUCTS = 2**31
_MOST_PROBED_ELEMENTS = 2**23
_WRAPS = 2**31, 2**32
_PROBED_PERIOD = 3
_LEAST_PERIOD = 11
"""A shorter period could divide a kernel's block size, and so hide a misplaced block."""
_GRID_LIMIT = 2**32 - 1
"""Periods must not divide this. They then don't divide 65,535, where a GPU kernel splits its grid."""
_LEAST_INNERMOST = 31
"""The least period of an innermost axis, in elements. Shorter runs of memory are slow to copy."""
_EDGES = 4, 32, 256
_PROBED_UNITS = 4
_SPREAD_STRETCHES = 16
_HALF_STRETCH = 128


def choose_fold(params: Params) -> Fold | None:
    """Return the largest fold that is small enough, or else the smallest that exists."""
    if isinstance(params.arithmetic(), Derived) or any(DTYPES[it.dtype].packed for it in tensors_of(params)):
        return None  # a domain or a generator needn't hold for a tile, and tiles would share bytes
    candidates = dimensions_of(params)
    edges = _repeatable(params, candidates)
    fold = _confirmed(params, candidates, edges, {})
    if size_of(fold.small if fold else params) > MOST_ELEMENTS and (samples := _samples(params, candidates)):
        return _confirmed(params, candidates, edges, samples) or fold
    return fold


def _repeatable(params: Params, candidates: Sequence[Dimension]) -> dict[Dimension, int]:
    """Find the dimensions along which periodic inputs give a periodic output, with each one's `edge`."""
    edges: dict[Dimension, int] = {}
    sliding = _EDGES if isinstance(params.arithmetic(), SumOfProducts | Selection) else ()
    for dimension in candidates:
        if dimension.in_output and not any(map(dimension.overlaps, edges)):
            for edge in (0, *sliding):
                way, units = Period(_PROBED_PERIOD, edge), 2 * edge + 4 * _PROBED_PERIOD - 1
                if _holds_when_short(_tiny(params, candidates, dimension, units), dimension, way):
                    edges[dimension] = edge
                    break
    return edges


def _samples(params: Params, candidates: Sequence[Dimension]) -> dict[Dimension, Sample]:
    """Find the reduced dimensions in which some value changes no result, and choose their stretches."""
    neutral = {SumOfProducts: [0.0], Selection: [-math.inf, math.inf]}.get(type(params.arithmetic()), [])
    for background in neutral:
        found: list[Dimension] = []
        for each in (it for it in candidates if not it.in_output):
            way = Sample(((0, 2), (5, 7)), background)
            if (
                not any(map(each.overlaps, found))
                and _holds_when_short(_tiny(params, candidates, each, 9), each, way)
                and _holds_when_long(params, candidates, each, way)
            ):
                found.append(each)
        ways = {it: Sample(_stretches(params, it, len(found)), background) for it in found}
        if ways := {it: way for it, way in ways.items() if way.stretches != ((0, it.units(params)),)}:
            return ways
    return {}


def _stretches(params: Params, dimension: Dimension, among: int) -> tuple[tuple[int, int], ...]:
    """Choose the ranges to keep of a sampled dimension: both ends, where offsets wrap, and some between.

    `among` is the number of sampled dimensions. The more there are, the less each of them keeps.
    """
    units, half = dimension.units(params), 2 * math.ceil((_HALF_STRETCH / 2) ** (1 / among**2))
    spread = max(1, _SPREAD_STRETCHES // among**2)
    places = {units * step // spread for step in range(spread + 1)}
    for number, axis, _ in dimension.slopes:
        tensor = tensors_of(params)[number]
        places |= {it // math.prod(tensor.shape[axis + 1 :]) % units for it in _wraps(tensor.dtype)}
    stretches: list[tuple[int, int]] = []
    for place in sorted(each - each % 2 for each in places):  # neighbouring terms stay in their pairs
        start = stretches.pop()[0] if stretches and stretches[-1][1] >= place - half else place - half
        stretches.append((max(start, 0), min(place + half, units)))
    return tuple(stretches)


def _confirmed(
    params: Params,
    candidates: Sequence[Dimension],
    edges: Mapping[Dimension, int],
    samples: Mapping[Dimension, Sample],
) -> Fold | None:
    """Choose the periods, and test each at its real length. A dimension that fails is kept whole."""
    if not (fold := _with_periods(params, edges, samples)):
        return None
    cuts = {each: each.units(params) - each.units(fold.small) for each in fold.ways}
    for dimension, way in fold.ways.items():
        if isinstance(way, Sample):
            continue
        longer = shortened(params, cuts | {dimension: max(0, cuts[dimension] - way.units)})
        affordable = 2 * size_of(fold.small) <= _MOST_PROBED_ELEMENTS
        if (affordable and not _holds(longer, dimension, way)) or not _holds_when_long(
            params, candidates, dimension, way
        ):
            others = {it: edge for it, edge in edges.items() if it != dimension}
            return _confirmed(params, candidates, others, samples)
    return fold


def _with_periods(
    params: Params, edges: Mapping[Dimension, int], samples: Mapping[Dimension, Sample]
) -> Fold | None:
    """Halve the dimension with the most to spare until the fold is small enough."""
    wanted = {each: each.units(params) for each in edges}
    least = {each: max(_least_period(params, each), edge) for each, edge in edges.items()}
    fold = folded(params, samples) if samples else None
    while _is_large(fold.small if fold else params) and (
        spare := [it for it in wanted if wanted[it] > least[it]]
    ):
        halved = max(spare, key=lambda each: wanted[each] / least[each])
        wanted[halved] = max(least[halved], min(wanted[halved] // 2, WANTED_ELEMENTS))
        fold = next(_folds(params, wanted, edges, samples), fold)
    return fold


def _folds(
    params: Params,
    wanted: Mapping[Dimension, int],
    edges: Mapping[Dimension, int],
    samples: Mapping[Dimension, Sample],
) -> Iterator[Fold]:
    """Yield folds whose periods are distinct primes, and hide no offset that wraps."""
    for skipped in range(8):
        periods: dict[Dimension, Period] = {}
        for each in (it for it in wanted if wanted[it] < it.units(params)):
            taken = {way.units for way in periods.values()}
            primes = (it for it in itertools.count(wanted[each]) if it not in taken and _is_period(it))
            period = next(itertools.islice(primes, skipped, None))
            if each.units(params) > period + (period + 2 * edges[each] if edges[each] else 0):
                periods[each] = Period(period, edges[each])
        if (periods or samples) and (fold := folded(params, {**periods, **samples})):
            tilings = zip(tensors_of(params), (*fold.inputs.values(), fold.output), strict=True)
            if not any(tiling.hides(it) for tensor, tiling in tilings for it in _wraps(tensor.dtype)):
                yield fold


def _tiny(params: Params, candidates: Sequence[Dimension], probed: Dimension, units: int) -> Params | None:
    """Make a workload with about `units` units of one dimension, and only a few of the others."""
    cuts = {probed: max(0, probed.units(params) - units)}
    for each in candidates:
        more = cuts | {each: max(0, each.units(params) - _PROBED_UNITS)}
        if not any(map(each.overlaps, cuts)) and shortened(params, more):
            cuts = more
    return shortened(params, cuts)


def _holds_when_short(tiny: Params | None, dimension: Dimension, way: Period | Sample) -> bool:
    if not tiny:
        return False
    tensor, axis, _ = dimension.slopes[-1]
    middle = tensors_of(tiny)[tensor].shape[axis] // 2
    return all(_holds(each, dimension, way) for each in (tiny, *with_numbers_near(tiny, middle)))


def _holds_when_long(
    params: Params, candidates: Sequence[Dimension], dimension: Dimension, way: Period | Sample
) -> bool:
    """Test a dimension at its real length, or as near to it as is quick. The others are cut short."""
    units = dimension.units(params)
    while (long := _tiny(params, candidates, dimension, units)) and size_of(long) > _MOST_PROBED_ELEMENTS:
        if not (units := units // 2):
            return False
    if isinstance(way, Sample):
        way = way._replace(stretches=((0, 2), (units - 2, units)))
    else:
        way = way._replace(units=max(_PROBED_PERIOD, (units - 2 * way.edge) // 8 | 1))
    return _holds(long, dimension, way)


def _holds(params: Params | None, dimension: Dimension, way: Period | Sample) -> bool:
    fold = params and size_of(params) <= _MOST_PROBED_ELEMENTS and folded(params, {dimension: way})
    return bool(fold and fold.holds())


def _is_large(params: Params) -> bool:
    products = params.output().size * params.arithmetic().terms
    return size_of(params) > WANTED_ELEMENTS or products > _WANTED_PRODUCTS


def _least_period(params: Params, dimension: Dimension) -> int:
    ranks = [len(each.shape) for each in tensors_of(params)]
    innermost = [slope for tensor, axis, slope in dimension.slopes if 0 < axis == ranks[tensor] - 1]
    return max([_LEAST_PERIOD, *(-(-_LEAST_INNERMOST // slope) for slope in innermost)])


def _wraps(dtype: str) -> set[int]:
    """Return the indices at which a 32-bit offset wraps, whether it counts elements or bytes."""
    return {each // size for each in _WRAPS for size in (1, DTYPES[dtype].itemsize)}


def _is_period(number: int) -> bool:
    is_prime = all(number % each for each in range(2, math.isqrt(number) + 1))
    return is_prime and _GRID_LIMIT % number != 0
