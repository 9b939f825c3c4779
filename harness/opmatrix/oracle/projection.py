"""Reduces a mask of wrong elements to a picture."""

import itertools

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.base.picture import MOST_BINS, Picture, Plane, Share

_MOST_CHAINED = 5


def picture_of(tensor: str, wrong: Array, axes: str) -> Picture:
    """Project the mask onto each pair of adjacent axes longer than 1, so H and W pair up in any layout."""
    long = tuple(axis for axis, extent in enumerate(wrong.shape) if extent > 1)
    pairs: list[tuple[int, ...]] = [*itertools.pairwise(long)] or [long]
    if len(long) > _MOST_CHAINED:
        pairs = [*pairs[:-1:2], pairs[-1]]
    # A cell's size is a power of two, so that none straddles the start of a vector's tail.
    steps = tuple(1 << ((extent - 1) // MOST_BINS).bit_length() for extent in wrong.shape)
    return Picture(tensor, wrong.shape, axes, steps, tuple(_plane(wrong, each, steps) for each in pairs))


def _plane(wrong: Array, kept: tuple[int, ...], steps: tuple[int, ...]) -> Plane:
    counts = np.sum(wrong, tuple(axis for axis in range(wrong.ndim) if axis not in kept), np.int64)
    sizes = np.array(wrong.size // counts.size)
    for place, axis in enumerate(kept):
        starts = np.arange(0, wrong.shape[axis], steps[axis])
        counts = np.add.reduceat(counts, starts, place)
        sizes = np.multiply.outer(sizes, np.diff(starts, append=wrong.shape[axis]))
    shares = np.select(
        [counts == 0, counts == sizes, 10 * counts < sizes], [Share.NONE, Share.ALL, Share.FEW], Share.MANY
    )
    return Plane.of(kept, shares.astype(np.uint8).tobytes())
