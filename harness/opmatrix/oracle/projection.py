"""Reduces a mask of wrong elements to a picture."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.base.picture import MOST_BINS, Picture, Plane, Share

_MOST_CHAINED = 5
_Shape = tuple[int, ...]


def picture_of(tensor: str, wrong: Array, axes: str) -> Picture:
    steps, cells = bin_sizes(wrong.shape), []
    for plane in planes_of(wrong.shape):
        counts = counts_on(wrong, plane)
        for place, axis in enumerate(plane):
            counts = np.add.reduceat(counts, np.arange(0, wrong.shape[axis], steps[axis]), place)
        cells.append(counts)
    return picture_from(tensor, wrong.shape, axes, cells)


def picture_from(tensor: str, shape: _Shape, axes: str, cells: Sequence[Array]) -> Picture:
    """Build a picture from `cells`, which count the wrong elements behind each cell of each plane."""
    planes = (_plane(shape, *each) for each in zip(planes_of(shape), cells, strict=True))
    return Picture(tensor, shape, axes, bin_sizes(shape), tuple(planes))


def planes_of(shape: _Shape) -> list[tuple[int, ...]]:
    """Pair the adjacent axes that are longer than 1, so that H and W pair up in any layout."""
    long = tuple(axis for axis, extent in enumerate(shape) if extent > 1)
    pairs: list[tuple[int, ...]] = [*itertools.pairwise(long)] or [long]
    return [*pairs[:-1:2], pairs[-1]] if len(long) > _MOST_CHAINED else pairs


def bin_sizes(shape: _Shape) -> tuple[int, ...]:
    """Return a cell's extent on each axis. It is a power of two, so no cell straddles a vector's tail."""
    return tuple(1 << ((extent - 1) // MOST_BINS).bit_length() for extent in shape)


def counts_on(wrong: Array, plane: tuple[int, ...]) -> Array:
    return np.asarray(np.sum(wrong, tuple(axis for axis in range(wrong.ndim) if axis not in plane), np.int64))


def _plane(shape: _Shape, kept: tuple[int, ...], counts: Array) -> Plane:
    sizes = np.array(math.prod(extent for axis, extent in enumerate(shape) if axis not in kept))
    for axis in kept:
        starts = np.arange(0, shape[axis], bin_sizes(shape)[axis])
        sizes = np.multiply.outer(sizes, np.diff(starts, append=shape[axis]))
    shares = np.select(
        [counts == 0, counts == sizes, 10 * counts < sizes], [Share.NONE, Share.ALL, Share.FEW], Share.MANY
    )
    return Plane.of(kept, shares.astype(np.uint8).tobytes())
