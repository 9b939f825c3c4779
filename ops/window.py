"""The geometry of a window that slides over an image or a volume, for convolution and pooling."""

import itertools
import math
import operator
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .labels import axes_label, label_of

Extents = tuple[int, ...]
Slices = tuple[slice, ...]
_WIDEST_BLOCK = 64
"""The widest usual block, in pixels. Kernels often assume that only their end blocks meet the padding."""


@dataclass(frozen=True)
class Window:
    size: Extents
    kernel: Extents
    stride: Extents
    dilation: Extents
    padding: Extents
    """The padding before each axis, and then that after each."""
    ceil_mode: bool = False

    @property
    def axes(self) -> range:
        return range(len(self.size))

    @property
    def before(self) -> Extents:
        return self.padding[: len(self.size)]

    @property
    def after(self) -> Extents:
        return self.padding[len(self.size) :]

    @cached_property
    def kernel_extent(self) -> Extents:
        return tuple((taps - 1) * step + 1 for taps, step in zip(self.kernel, self.dilation, strict=True))

    @cached_property
    def padded_size(self) -> Extents:
        return tuple(map(sum, zip(self.before, self.size, self.after, strict=True)))

    @cached_property
    def out_size(self) -> Extents:
        return tuple(map(self._outputs, self.axes))

    @cached_property
    def share_inside(self) -> float:
        """Of all the windows' taps, the share that falls inside the image."""
        inside = (sum(hit.stop - hit.start for _, hit, _ in self._reaches(axis)) for axis in self.axes)
        return math.prod(inside) / math.prod((*self.kernel, *self.out_size))

    def check(self) -> None:
        if any(extent > size for extent, size in zip(self.kernel_extent, self.padded_size, strict=True)):
            kernel, size = axes_label(self.kernel_extent), axes_label(self.padded_size)
            raise ValueError(
                f"the output is empty: the kernel spans {kernel}, and the padded size is only {size}"
            )

    def taps(self) -> Iterator[tuple[Extents, Slices, Slices]]:
        """Yield each tap that ever falls inside the image, the outputs for which it does, and its pixels."""
        for reaches in itertools.product(*map(self._reaches, self.axes)):
            tap, outputs, pixels = zip(*reaches, strict=True)
            yield tap, outputs, pixels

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
        spare = [(self.padded_size[it] - self.kernel_extent[it]) % self.stride[it] for it in self.axes]
        return {
            "square image": len(set(self.size)) == 1,
            "kernel": _by_axis(self.kernel),
            # Along an axis, a stride matters only with two outputs, and a dilation only with two taps.
            "stride": _by_axis(self.stride, self.out_size),
            "dilation": _by_axis(self.dilation, self.kernel),
            "padding": (
                tuple(map(operator.ne, self.before, self.after))
                if self.before != self.after
                else _by_axis(tuple(each + 1 for each in self.before))
            ),
            "padded end": self._padded_end(),
            "wide padding": max(self.padding) > _WIDEST_BLOCK or None,
            "kernel against image": self._against_image(),
            "pixels left over": any(spare) if max(self.stride) > 1 else None,
        }

    def _padded_end(self) -> str | None:
        before, after = self.before, self.after
        if any(before) == any(after):
            return None
        return "start" if any(before) else "end of both axes" if all(after) else "end of one axis"

    def _against_image(self) -> str | None:
        if any(extent > size for extent, size in zip(self.kernel_extent, self.size, strict=True)):
            return "larger"
        return "as large" if self.kernel_extent == self.size and max(self.size) > 1 else None

    def label(self) -> str:
        padding = axes_label(self.before if self.before == self.after else self.padding)
        return label_of(
            f"k{axes_label(self.kernel)}",
            max(self.stride) > 1 and f"s{axes_label(self.stride)}",
            max(self.dilation) > 1 and f"d{axes_label(self.dilation)}",
            any(self.padding) and f"p{padding}",
            self.ceil_mode and "ceil",
        )

    def _outputs(self, axis: int) -> int:
        """Count the windows. `ceil_mode` adds one for leftover pixels, unless it starts past the image."""
        steps, spare = divmod(self.padded_size[axis] - self.kernel_extent[axis], self.stride[axis])
        starts_inside = (steps + 1) * self.stride[axis] < self.padding[axis] + self.size[axis]
        return steps + 1 + bool(self.ceil_mode and spare and starts_inside)


window_of = lru_cache(maxsize=256)(Window)
"""Return a cached `Window`, since planning and each launch's reference ask for the same one."""


def _by_axis(values: Extents, extents: Extents = (2, 2, 2)) -> str | None:
    """Describe the values of the axes whose extent is more than 1."""
    counted = [value for value, extent in zip(values, extents, strict=False) if extent > 1]
    if not counted:
        return None
    if max(counted) == 1:
        return "1"
    if len(counted) == 1:
        return "one axis"
    return {1: "equal", len(counted): "different"}.get(len(set(counted)), "partly equal")
