"""Adds up where a large tensor's wrong elements lie, without a mask of the whole."""

import math

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.base.picture import Picture
from opmatrix.oracle.describe import listed, runs_of, share_of
from opmatrix.oracle.folding.tiling import Box
from opmatrix.oracle.projection import bin_sizes, counts_on, picture_from, planes_of

_MOST_RUNS = 64
"""This many runs of indices are kept at each end of an axis. Only the outermost few are shown."""


class Marks:
    """The projections of one block's mask. Many blocks often have the same mask, and so share them."""

    def __init__(self, mask: Array, shape: tuple[int, ...]) -> None:
        self.count = int(np.count_nonzero(mask))
        self.runs = [_outermost(each) for each in runs_of(mask)]
        flat = mask.reshape(-1)
        ends = flat.argmax(), flat.size - 1 - flat[::-1].argmax()
        self.ends = [np.array(np.unravel_index(each, mask.shape), np.int64) for each in ends]
        self.totals = []
        """For each plane of the picture, the count of the marks before each place."""
        for plane in planes_of(shape):
            totals = np.pad(counts_on(mask, plane), (1, 0)) if plane else counts_on(mask, plane)
            for axis in range(len(plane)):
                totals.cumsum(axis, out=totals)
            self.totals.append(totals)


class Tally:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._steps, self._planes = shape, bin_sizes(shape), planes_of(shape)
        bins = [-(-extent // step) for extent, step in zip(shape, self._steps, strict=True)]
        self._counts = [np.zeros([bins[axis] for axis in plane], np.int64) for plane in self._planes]
        self._runs = [np.zeros((0, 2), np.int64) for _ in shape]
        self._ends = math.prod(shape), 0
        self.count = 0

    def add(self, marks: Marks, box: Box) -> None:
        start = np.array([each.start for each in box], np.int64)
        self.count += marks.count
        first, last = (int(np.ravel_multi_index(tuple(start + each), self._shape)) for each in marks.ends)
        self._ends = min(self._ends[0], first), max(self._ends[1], last)
        self._runs = [_merged(a, b + at) for a, b, at in zip(self._runs, marks.runs, start, strict=True)]
        for plane, counts, totals in zip(self._planes, self._counts, marks.totals, strict=True):
            edges = (
                np.clip(np.arange(bins + 1) * self._steps[axis] - start[axis], 0, extent - 1)
                for axis, bins, extent in zip(plane, counts.shape, totals.shape, strict=True)
            )
            own = totals[np.ix_(*edges)]
            for axis in range(len(plane)):
                own = np.diff(own, axis=axis)
            counts += own

    @property
    def span(self) -> tuple[tuple[int, int], ...]:
        """The first and the last marked index on each axis, and then in the flattened tensor."""
        return (*((int(runs[0, 0]), int(runs[-1, 1])) for runs in self._runs), self._ends)

    def counted(self) -> str:
        return share_of(self.count, math.prod(self._shape))

    def places(self, axes: str) -> str:
        return listed(self._runs, self._shape, axes)

    def picture(self, tensor: str, axes: str) -> Picture:
        return picture_from(tensor, self._shape, axes, self._counts)


def _merged(one: Array, other: Array) -> Array:
    runs = np.concatenate([one, other])
    firsts, lasts = np.sort(runs[:, 0]), np.sort(runs[:, 1])
    gaps = firsts[1:] > lasts[:-1] + 1
    return _outermost(np.stack([firsts[np.append(True, gaps)], lasts[np.append(gaps, True)]], 1))


def _outermost(runs: Array) -> Array:
    return runs if len(runs) <= 2 * _MOST_RUNS else np.concatenate([runs[:_MOST_RUNS], runs[-_MOST_RUNS:]])
