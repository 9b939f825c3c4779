"""The NumPy side of the element types."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

POISON = 0xFF
"""Fills an output before a kernel runs, and the fences around every buffer. In any float it is a NaN."""


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")
