"""Works out where a tensor's elements lie under each view."""

import math
from typing import NamedTuple

from opmatrix.base.conditions import View

_WINDOW_MARGINS = (3, 1)
"""A window's array is this much longer on its last two axes. Odd numbers misalign the rows."""


class Placement(NamedTuple):
    """Where a tensor's elements lie in memory. Both fields count elements, not bytes."""

    strides: tuple[int, ...]
    shift: int = 0
    """How far the first element lies past an aligned address."""


def placement(shape: tuple[int, ...], view: View | None = None) -> Placement:
    extents, outermost_first, step = list(shape), list(range(len(shape))), 1
    match view:
        case View.SPACED:
            step = 2
        case View.WINDOW:
            long_axes = [axis for axis in reversed(outermost_first) if shape[axis] > 1]
            for axis, margin in zip(long_axes, _WINDOW_MARGINS, strict=False):
                extents[axis] += margin
        case View.TRANSPOSED:
            outermost_first.reverse()
        case View.CHANNELS_LAST:
            outermost_first.sort(key=lambda axis: axis == 1)
    strides = {
        axis: step * math.prod(max(extents[inner], 1) for inner in outermost_first[place + 1 :])
        for place, axis in enumerate(outermost_first)
    }
    return Placement(tuple(strides[axis] for axis in range(len(shape))), int(view is View.UNALIGNED))


def reach(shape: tuple[int, ...], placed: Placement) -> int:
    """Return the number of elements from the aligned address to the end of the tensor's last element."""
    last = sum((extent - 1) * stride for extent, stride in zip(shape, placed.strides, strict=True))
    return placed.shift + last + 1 if all(shape) else 0
