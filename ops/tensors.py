"""What the bundled operators' definitions share: layouts, and the traits of extents."""

import itertools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import opmatrix

from .lazy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Reals = NDArray[np.float64]
else:
    Reals = Any

UNIT_ROUNDOFF = 2.0**-24
"""No rounding to float32 changes a number by a greater share than this. One ULP is at most twice it."""
BYTES = ("int8", "uint8")
"""The integer dtypes of conv2d and matmul."""
LIBRARY_ULPS = 4
"""The error in ULPs that vector maths libraries usually allow themselves for exp and log."""


def sum_dtype(dtype: str) -> str:
    """Return the dtype of a sum of products, and of its bias."""
    return "int32" if dtype in BYTES else dtype


def weight_dtype(dtype: str) -> str:
    """Return the dtype of a product's second factor. VNNI multiplies unsigned bytes by signed ones."""
    return "int8" if dtype in BYTES else dtype


def zero_points_of(params: opmatrix.Params) -> dict[str, int]:
    """Return each input's zero point. This also works for a project's own conv2d, which may have none."""
    sums = params.arithmetic()
    return {
        it: sums.zero_point(it) if isinstance(sums, opmatrix.SumOfProducts) else 0 for it in params.inputs()
    }


def lacks_zero_points(params: opmatrix.Params) -> bool:
    return not any(zero_points_of(params).values())


def zero_point_traits(dtype: str, unsigned: int, signed: int) -> dict[str, Hashable]:
    """Classify the zero points. A kernel may assume 128, or hold one in a byte of the wrong sign."""
    if dtype != "uint8":
        return {}
    kind = str(unsigned) if unsigned in {0, 128} else "low" if unsigned < 128 else "high"
    return {"zero point": kind, "weights' zero point": (signed > 0) - (signed < 0)}


def laid_out(given: str, stored: str, extents: tuple[int, ...], dtype: str) -> opmatrix.Tensor:
    return opmatrix.Tensor(tuple(extents[given.index(axis)] for axis in stored), dtype, axes=stored)


def relaid(values: Reals, stored: str, wanted: str) -> Reals:
    """Return a view in another layout. Each layout has a letter for each axis, as in `NHWC`."""
    return values.transpose(*map(stored.index, wanted))


def against_vectors(extent: int) -> str:
    """Classify an extent against vectors of 4, 8 and 16 lanes. A "tail" follows a full vector in each."""
    if extent % 16 == 0:
        return "whole"
    return "tail" if extent > 16 and extent % 4 else "other"


def length_class(extent: int) -> str:
    """Classify the length of an operator's main loop, more finely than `against_vectors` does."""
    if extent in {1, 2}:
        return str(extent)
    if extent < 16:
        return "under a vector" if extent % 4 else "a narrow vector"
    size = (
        "short" if extent <= 64 else "medium" if extent <= 1024 else "long" if extent <= 2048 else "very long"
    )
    return f"{size}, {'with a tail' if extent % 16 else 'whole'}"


def long_axes(**extents: int) -> str | None:
    """Name the axes that any usual block size cuts into several blocks and a tail."""
    return " ".join(name for name, extent in extents.items() if extent > 1024 and extent % 2) or None


def huge_axes(**extents: int) -> str | None:
    """Name the axes that outgrow a 16-bit counter, and so the y and z dimensions of a GPU's grid."""
    return " ".join(name for name, extent in extents.items() if extent > 2**16) or None


def row_traits(shape: tuple[int, ...], axes: tuple[int, ...]) -> dict[str, Hashable]:
    """Return the traits of an operator that works along these axes. Axes of extent 1 change no address."""
    along = [axis in axes for axis, extent in enumerate(shape) if extent > 1]
    length = math.prod(shape[axis] for axis in axes)
    return {
        "length": length_class(length),
        "order": _runs(along),
        "several axes": sum(along) > 1 or None,
        "kept innermost": against_vectors(math.prod(shape[max(axes) + 1 :]))
        if along[-1:] == [False]
        else None,
        "long": long_axes(outer=math.prod(shape[: min(axes)]), inner=math.prod(shape[max(axes) + 1 :])),
        "huge": huge_axes(length=length, rows=math.prod(shape) // max(length, 1)),
        "many long rows": (length > 1024 and math.prod(shape) > 64 * length) or None,
        "unit axis": 1 in shape or None,
        # Where extents are equal, a kernel can take the wrong axis and still give the right shape.
        "cube": (len(shape) - 1 in axes) if len(shape) > 1 and len(set(shape)) == 1 else None,
    }


def broadcast(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    pairs = list(itertools.zip_longest(first[::-1], second[::-1], fillvalue=1))[::-1]
    if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
        raise ValueError(f"the shapes {list(first)} and {list(second)} don't broadcast")
    return tuple(other if own == 1 else own for own, other in pairs)


def repetition(shape: tuple[int, ...], whole: tuple[int, ...]) -> str:
    """Describe the axes of the output along which an operand is broadcast."""
    extents = (1,) * (len(whole) - len(shape)) + shape
    return _runs([own == 1 for own, extent in zip(extents, whole, strict=True) if extent > 1])


def _runs(marked: list[bool]) -> str:
    """Spell each run of marked axes as `x` and each other run as `.`, since a run acts as one axis."""
    return "".join("x" if each else "." for each, _ in itertools.groupby(marked))
