"""The NumPy side of the element types."""

import functools
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

POISON = 0xFF
"""Fills an output before a kernel runs, and the fences around the inputs. In any float it is a NaN."""
SECOND_POISON = 0x5A
"""Fills the output when a launch is repeated, to tell whether the kernel wrote `POISON` or nothing."""
OUTPUT_FENCE = 0xA5
"""Not `POISON`: a NaN keeps its bits, so a loop that overran an input and the output would leave no mark."""
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Fence(NamedTuple):
    """The bytes on one side of a buffer, and what they must hold."""

    place: str
    memory: Array
    filling: int


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def bits(array: Array) -> Array:
    return array.view(_UNSIGNED[array.itemsize])


def holds(array: Array, filling: int) -> Array:
    """A mask of the elements that have this value in every byte."""
    return np.asarray(bits(array) == int.from_bytes(bytes([filling] * array.itemsize)))
