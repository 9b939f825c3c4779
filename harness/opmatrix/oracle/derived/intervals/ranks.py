"""The rules for `argmax` and `argsort`, whose indices may take ties and near ties in any order."""

from dataclasses import dataclass

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.oracle.derived.intervals.interval import Interval

_GREATEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Ranking:
    """The rows that were sorted, and for each position in the sorted order, the interval of its key.

    Both arrays have the rows on their first axis. An index may stand at a position, here called a place, if
    its key's interval meets that of the place. Places are numbered by their index in the flattened `places`.
    """

    keys: Interval
    places: Interval

    def candidates(self, numbers: Array) -> Array:
        """Return for each of these places a mask of the indices that may stand there."""
        rows, own = numbers // self.places.low.shape[1], self.places.map(lambda end: end.flat[numbers])
        return np.asarray(
            (self.keys.high[rows] >= own.low[..., None]) & (self.keys.low[rows] <= own.high[..., None])
        )

    def admits(self, numbers: Array, got: Array) -> Array:
        """Mark the indices that may stand at these places, and that no other place of their row has."""
        length = self.keys.low.shape[1]
        valid = (got >= 0) & (got < length) & (got % 1 == 0)
        at = numbers // self.places.low.shape[1] * length + np.where(valid, got, 0).astype(np.int64)
        fits = (self.keys.high.flat[at] >= self.places.low.flat[numbers]) & (
            self.keys.low.flat[at] <= self.places.high.flat[numbers]
        )
        taken, counts = np.unique(np.unique([at[valid], numbers[valid]], axis=1)[0], return_counts=True)
        return np.asarray(valid & fits & ~np.isin(at, taken[counts > 1]))


@dataclass(frozen=True)
class Ranks:
    """Says which place of a ranking each element of an array of indices stands for, or -1 for none."""

    ranking: Ranking
    numbers: Array

    def without(self, mask: Array) -> "Ranks":
        """Let the marked elements stand for no place."""
        return Ranks(self.ranking, np.where(mask, -1, self.numbers))

    def admits(self, got: Array) -> Array:
        right, ranked = np.ones(got.shape, bool), self.numbers >= 0
        right[ranked] = self.ranking.admits(self.numbers[ranked], got[ranked])
        return right

    def keys(self) -> Interval:
        """Return the key that stands at each place, with NaN and infinity as they were."""

        def restored(end: Array) -> Array:
            own = np.asarray(end.flat[self.numbers])
            return np.where(own == np.inf, np.nan, np.where(own == _GREATEST, np.inf, own))

        ends = self.ranking.places.map(restored)
        return ends.opened((ends.nan != np.isnan(ends.high)) | (self.numbers < 0))


def as_rows(values: Interval, axis: int) -> Interval:
    """Return the keys with the axis last and one row for each other index. NaN ranks above infinity."""

    def rows(end: Array) -> Array:
        flat = np.moveaxis(end, axis, -1).reshape(-1, end.shape[axis]).astype(np.float64)
        return flat if np.isfinite(flat).all() else np.nan_to_num(flat, nan=np.inf, neginf=-np.inf)

    keys = values.map(rows)
    return keys if values.is_finite else keys.opened((keys.low == -np.inf) & (keys.high == _GREATEST))


def greatest(values: Interval, axis: int) -> tuple[Interval, Ranks]:
    """Return the indices of `np.argmax` with the axis kept, and their places."""
    keys = as_rows(values, axis)
    ranking = Ranking(keys, keys.map(lambda end: end.max(1, keepdims=True)))
    tied = np.count_nonzero(keys.high >= ranking.places.low, axis=1, keepdims=True) > 1
    return _indices(ranking, keys.low.argmax(1, keepdims=True), tied, values.low.shape, axis)


def ordered(values: Interval, axis: int) -> tuple[Interval, Ranks]:
    """Return the indices of `np.argsort`, and their places."""
    keys = as_rows(values, axis)
    places = keys.map(lambda end: np.sort(end, 1))
    meets_next = places.high[:, :-1] >= places.low[:, 1:]
    tied = np.pad(meets_next, [(0, 0), (0, 1)]) | np.pad(meets_next, [(0, 0), (1, 0)])
    return _indices(Ranking(keys, places), keys.low.argsort(1), tied, values.low.shape, axis)


def _indices(
    ranking: Ranking, first: Array, tied: Array, shape: tuple[int, ...], axis: int
) -> tuple[Interval, Ranks]:
    others = [extent for place, extent in enumerate(shape) if place != axis % len(shape)]

    def laid_out(rows: Array) -> Array:
        return np.moveaxis(rows.reshape(*others, rows.shape[1]), -1, axis)

    ends = Interval(np.where(tied, 0, first), np.where(tied, shape[axis] - 1, first))
    return ends.map(laid_out), Ranks(ranking, laid_out(np.arange(first.size).reshape(first.shape)))
