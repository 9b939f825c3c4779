"""Draws values for one input, and keeps them inside what its Tensor allows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.signature import Tensor
from opmatrix.base.errors import InputError
from opmatrix.oracle import values
from opmatrix.oracle.conversion import converted

_MOST_INTEGER_BITS = 20
"""Ordinary integers have at most this many bits, which leaves room for arithmetic in 32 bits."""
_SCALES = (2.0**-4, 2.0**4)
"""The ordinary values of a dtype that holds only positive numbers."""


class Domain:
    """The values that one input may take. It gives them in the input's own dtype."""

    def __init__(self, name: str, tensor: Tensor, random: np.random.Generator) -> None:
        self.name, self.shape, self.dtype = name, tensor.shape, DTYPES[tensor.dtype]
        self._tensor, self._random = tensor, random
        only_positive = not (self.dtype.integer or self.dtype.signed)
        self.is_given = bool(tensor.generator)
        """Whether the operator makes the values itself, so that they are never changed."""
        self.is_free = not (self.is_given or tensor.between or self.dtype.integer or only_positive)
        """Whether the input takes any float. Only such a free input changes with the kind of launch."""
        self.low, self.high = tensor.between or (
            _SCALES if only_positive else (self.dtype.lowest, self.dtype.largest)
        )

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high and not self.is_given

    def ordinary(self) -> Array:
        """Draw values from all over the domain. Those of a free input are of about the same size."""
        if self._tensor.generator:
            return self.given(self._tensor.generator(self._random), "its generator")
        if self.is_free:
            return self.stored(values.ordinary(self.shape, self._random))
        if not self.dtype.integer:
            warp, unwarp = (math.log, np.exp) if self.low > 0 else (float, np.asarray)
            return self.stored(unwarp(self._random.uniform(warp(self.low), warp(self.high), self.shape)))
        limit = math.inf if self._tensor.between else 2**_MOST_INTEGER_BITS
        low, high = int(max(self.low, -limit)), int(min(self.high, limit))
        drawn = np.asarray(self._random.integers(low, high, self.shape, endpoint=True))
        if not self._tensor.between and high == limit:  # small numbers must be as likely as large ones
            drawn = np.asarray(drawn >> self._random.integers(0, _MOST_INTEGER_BITS, self.shape))
        return self.stored(drawn)

    def themed(self, draw: Callable[[values.Shape], Any]) -> Array:
        """Draw a free input with `draw`, and any other input from its ordinary values."""
        return self.stored(draw(self.shape)) if self.is_free else self.ordinary()

    def of(self, choices: Any) -> Array:
        """Draw among these values, each brought into the domain."""
        if self.is_given:
            return self.ordinary()
        return values.chosen(self.stored(np.array(choices)), self.shape, self._random)

    def stored(self, drawn: Any) -> Array:
        """Round to the dtype, and bring what then lies outside the domain to its nearer end."""
        dtype = numpy_dtype(self.dtype.name)
        if self.dtype.integer:
            return np.asarray(np.clip(np.asarray(drawn, np.int64), self.low, self.high)).astype(dtype)
        low, high = self.dtype.rounded_up(self.low), self.dtype.rounded_down(self.high)
        return converted(np.asarray(np.clip(np.asarray(drawn, np.float32), low, high)), dtype)

    def given(self, supplied: Any, source: str) -> Array:
        """Take the operator's own values, which may be any that the dtype holds."""
        array = np.asarray(supplied)
        if array.shape != self.shape:
            raise InputError(f"{source} gave {self.name} the shape {array.shape}, not {self.shape}")
        stored = array.astype(numpy_dtype(self.dtype.name))
        if self.dtype.integer and (stored.astype(np.int64) != array).any():
            raise InputError(f"{source} gave {self.name} a value that {self.dtype.name} doesn't hold")
        return stored
