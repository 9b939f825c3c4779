"""The geometry of a window that slides over an image, for convolution and pooling."""

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .labels import label_of

Pair = tuple[int, int]
Slices = tuple[slice, slice]
_WIDEST_BLOCK = 64
"""In pixels. Kernels often take it for granted that only their first and last blocks meet the padding."""


@dataclass(frozen=True)
class Window:
    size: Pair
    kernel: Pair
    stride: Pair
    dilation: Pair
    padding: tuple[int, int, int, int]
    ceil_mode: bool = False

    @property
    def kernel_extent(self) -> Pair:
        return (self.kernel[0] - 1) * self.dilation[0] + 1, (self.kernel[1] - 1) * self.dilation[1] + 1

    @property
    def padded_size(self) -> Pair:
        top, left, bottom, right = self.padding
        return top + self.size[0] + bottom, left + self.size[1] + right

    @cached_property
    def out_size(self) -> Pair:
        return self._outputs(0), self._outputs(1)

    @cached_property
    def share_inside(self) -> float:
        """Of all the windows' taps, the share that falls inside the image."""
        rows, columns = (sum(hit.stop - hit.start for _, hit, _ in self._reaches(axis)) for axis in (0, 1))
        return rows * columns / math.prod((*self.kernel, *self.out_size))

    def check(self) -> None:
        if any(extent > size for extent, size in zip(self.kernel_extent, self.padded_size, strict=True)):
            kernel, size = _joined(self.kernel_extent), _joined(self.padded_size)
            raise ValueError(
                f"the output is empty: the kernel spans {kernel}, and the padded size is only {size}"
            )

    def taps(self) -> Iterator[tuple[Pair, Slices, Slices]]:
        """Each tap that ever falls inside the image, the outputs for which it does, and its pixels there."""
        for row, out_rows, rows in self._reaches(0):
            for column, out_columns, columns in self._reaches(1):
                yield (row, column), (out_rows, out_columns), (rows, columns)

    def regions(self) -> Iterator[tuple[Slices, Slices, Slices]]:
        """Each block of outputs that have the same taps inside the image, those taps, and their pixels."""
        for rows, columns in itertools.product(self._stretches(0), self._stretches(1)):
            yield (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2])

    def _stretches(self, axis: int) -> Iterator[tuple[slice, slice, slice]]:
        reaches = [(tap, outputs) for tap, outputs, _ in self._reaches(axis)]
        edges = sorted({edge for _, outputs in reaches for edge in (outputs.start, outputs.stop)})
        for start, stop in itertools.pairwise(edges):
            if taps := [tap for tap, outputs in reaches if outputs.start <= start < outputs.stop]:
                first, last = (
                    output * self.stride[axis] + tap * self.dilation[axis] - self.padding[axis]
                    for output, tap in ((start, taps[0]), (stop - 1, taps[-1]))
                )
                yield slice(start, stop), slice(taps[0], taps[-1] + 1), slice(first, last + 1)

    def _reaches(self, axis: int) -> Iterator[tuple[int, slice, slice]]:
        stride = self.stride[axis]
        for tap in range(self.kernel[axis]):
            offset = tap * self.dilation[axis] - self.padding[axis]
            first = max(0, -(offset // stride))
            count = min(self.out_size[axis], (self.size[axis] - 1 - offset) // stride + 1) - first
            if count > 0:
                start = first * stride + offset
                yield tap, slice(first, first + count), slice(start, start + count * stride, stride)

    def always_inside(self, axis: int) -> bool:
        """Whether every window has a tap inside the image."""
        start, step = -self.padding[axis], self.stride[axis]
        last = start + (self.out_size[axis] - 1) * step
        if start + self.kernel_extent[axis] <= 0 or last >= self.size[axis]:
            return False
        # Dilated taps can also straddle a small image. The pattern repeats after `dilation` windows.
        spacing = self.dilation[axis]
        return spacing <= self.size[axis] or all(
            begin % spacing < self.size[axis] for begin in range(start, min(last + 1, 0), step)[:spacing]
        )

    def traits(self) -> dict[str, Hashable]:
        top, left, bottom, right = self.padding
        spare = [(self.padded_size[axis] - self.kernel_extent[axis]) % self.stride[axis] for axis in (0, 1)]
        return {
            "square image": self.size[0] == self.size[1],
            "kernel": _by_axis(self.kernel),
            # Along an axis, a stride matters only with two outputs, and a dilation only with two taps.
            "stride": _by_axis(self.stride, self.out_size),
            "dilation": _by_axis(self.dilation, self.kernel),
            "padding": (
                (top != bottom, left != right)
                if (top, left) != (bottom, right)
                else _by_axis((top + 1, left + 1))
            ),
            "padded end": self._padded_end(),
            "wide padding": max(self.padding) > _WIDEST_BLOCK or None,
            "kernel against image": self._against_image(),
            "pixels left over": any(spare) if self.stride != (1, 1) else None,
        }

    def _padded_end(self) -> str | None:
        before, after = self.padding[:2], self.padding[2:]
        if any(before) == any(after):
            return None
        return "start" if any(before) else "end of both axes" if all(after) else "end of one axis"

    def _against_image(self) -> str | None:
        if any(extent > size for extent, size in zip(self.kernel_extent, self.size, strict=True)):
            return "larger"
        return "as large" if self.kernel_extent == self.size != (1, 1) else None

    def label(self) -> str:
        top, left, bottom, right = self.padding
        padding = _joined((top, left) if (top, left) == (bottom, right) else self.padding)
        return label_of(
            f"k{_joined(self.kernel)}",
            self.stride != (1, 1) and f"s{_joined(self.stride)}",
            self.dilation != (1, 1) and f"d{_joined(self.dilation)}",
            any(self.padding) and f"p{padding}",
            self.ceil_mode and "ceil",
        )

    def _outputs(self, axis: int) -> int:
        """`ceil_mode` adds a window for the pixels left over, unless it would start beyond the image."""
        steps, spare = divmod(self.padded_size[axis] - self.kernel_extent[axis], self.stride[axis])
        starts_inside = (steps + 1) * self.stride[axis] < self.padding[axis] + self.size[axis]
        return steps + 1 + bool(self.ceil_mode and spare and starts_inside)


window_of = lru_cache(maxsize=256)(Window)
"""A window remembers what it has worked out, and planning and each launch's reference ask again."""


def _joined(numbers: tuple[int, ...]) -> str:
    return "x".join(map(str, numbers if len(set(numbers)) > 1 else numbers[:1]))


def _by_axis(pair: Pair, extents: Pair = (2, 2)) -> str | None:
    if extents == (1, 1):
        return None
    if all(value == 1 for value, extent in zip(pair, extents, strict=True) if extent > 1):
        return "1"
    if 1 in extents:
        return "one axis"
    return "equal" if pair[0] == pair[1] else "different"
