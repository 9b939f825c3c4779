"""Maps the elements of a large tensor to those of a small one, and copies and compares them by that map."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from opmatrix.api.arrays import Array, bits

Box = tuple[slice, ...]
_Run = tuple[slice, slice | None]
"""Some indices of a large axis, and those of the small axis that they copy, if any."""
_BLOCK = 2**20


class Repeated(NamedTuple):
    """An axis that repeats `period` indices, between a head and a tail that the small axis has once."""

    extent: int
    period: int
    head: int = 0
    tail: int = 0

    def runs(self) -> Iterator[_Run]:
        head, end = self.head, self.extent - self.tail
        if head:
            yield slice(0, head), slice(0, head)
        for start in range(head, end, self.period or 1):
            length = min(self.period, end - start)
            yield slice(start, start + length), slice(head, head + length)
        if self.tail:
            yield slice(end, self.extent), slice(head + self.period, head + self.period + self.tail)


class Sampled(NamedTuple):
    """A large axis of which the small tensor holds only some ranges. The background fills the rest."""

    extent: int
    stretches: tuple[tuple[int, int], ...]

    @property
    def kept(self) -> int:
        return sum(stop - start for start, stop in self.stretches)

    def runs(self) -> Iterator[_Run]:
        done = source = 0
        for start, stop in self.stretches:
            if start > done:
                yield slice(done, start), None
            yield slice(start, stop), slice(source, source := source + stop - start)
            done = stop
        if done < self.extent:
            yield slice(done, self.extent), None


@dataclass(frozen=True)
class Tiling:
    axes: tuple[Repeated | Sampled, ...]
    background: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.extent for axis in self.axes)

    def tiles(self) -> Iterator[tuple[Box, Box | None]]:
        """Yield each box of the large tensor with the box of the small one that it copies, if any."""
        for runs in itertools.product(*(axis.runs() for axis in self.axes)):
            sources = tuple(source for _, source in runs if source)
            yield tuple(box for box, _ in runs), sources if len(sources) == len(runs) else None

    def pairs(self, large: Array, small: Array) -> Iterator[tuple[Box, Array, Array]]:
        """Yield the large tensor in blocks: each one's box, its elements, and what they should be."""
        background = np.array(self.background, small.dtype)
        for box, source in self.tiles():
            tile = part_of(large, box)
            wanted = np.broadcast_to(background, tile.shape) if source is None else part_of(small, source)
            for part in blocks(tile.shape):
                place = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, part, strict=True))
                yield tuple(place), part_of(tile, part), part_of(wanted, part)

    def fill(self, large: Array, small: Array) -> None:
        for _, block, wanted in self.pairs(large, small):
            bits(block)[...] = bits(wanted)

    def expanded(self, small: Array) -> Array:
        large = np.empty(self.shape, small.dtype)
        self.fill(large, small)
        return large

    def hides(self, distance: int) -> bool:
        """Whether elements that lie this far apart in memory can be copies of the same one."""
        if distance >= math.prod(self.shape):
            return False
        carries = [0]
        for axis in reversed(self.axes):
            distance, step = divmod(distance, axis.extent)
            period = axis.period if isinstance(axis, Repeated) else axis.extent
            moves = [(step + carry - own * axis.extent, own) for carry in carries for own in (0, 1)]
            carries = [own for move, own in moves if move % period == 0 and abs(move) < axis.extent]
        return 0 in carries


def blocks(shape: tuple[int, ...]) -> Iterator[Box]:
    """Cut a shape into boxes whose temporaries stay small, in the order of memory."""
    steps = [max(1, _BLOCK // (math.prod(shape[axis + 1 :]) or 1)) for axis in range(len(shape))]
    return itertools.product(
        *(
            [slice(start, min(start + step, extent)) for start in range(0, extent, step)]
            for extent, step in zip(shape, steps, strict=True)
        )
    )


def part_of(array: Array, box: Box) -> Array:
    """Return a view, even of an array that has no axes."""
    return array[box] if box else array


def same_bits(one: Array, other: Array) -> bool:
    return bool((bits(one) == bits(other)).all())
