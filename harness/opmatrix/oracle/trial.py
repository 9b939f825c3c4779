"""A set of launches on one theme: their inputs, and the outputs that pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opmatrix.api.params import Params
from opmatrix.arrays import Array, bits, numpy_dtype
from opmatrix.checks import Check
from opmatrix.dtypes import DTYPES, DType

Inputs = dict[str, Array]
"""By name. The first axis of each counts the launches."""

_OUTPUTS_WANTED = 256
_MOST_LAUNCHES = 256
_MOST_ELEMENTS = 2**18
_MOST_ELEMENTS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Trial:
    """The first axis of every array counts the launches."""

    check: Check
    theme: str
    """What sets these inputs apart from the check's others, as in "on NaN inputs"."""
    inputs: Mapping[str, Array]
    expected: Array
    """In float64."""
    error: Array
    """How far a result may lie from `expected` before it is rounded. Infinity leaves it unjudged."""
    dtype: DType
    elementwise: bool = False
    signed_zero: bool = False

    @property
    def launches(self) -> int:
        return len(self.expected)

    @property
    def nbytes(self) -> int:
        """With its limits."""
        return sum(each.nbytes for each in (*self.inputs.values(), self.error)) + 2 * self.expected.nbytes

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """Rounding never swaps two numbers, so the rounded limits hold the rounded result."""
        low = high = self.expected
        if not self.error.any():
            limits = (rounded(low, self.dtype),) * 2
        else:
            error = np.where(np.isfinite(self.expected), self.error, 0)
            low, high = low - error, high + error
            limits = rounded(low, self.dtype), rounded(high, self.dtype)
        if self.elementwise and self.dtype.itemsize == 2:  # a fused multiply-add never passes through float32
            directly = rounded(_to_odd(low), self.dtype), rounded(_to_odd(high), self.dtype)
            return np.minimum(limits[0], directly[0]), np.maximum(limits[1], directly[1])
        return limits


def _to_odd(values: Array) -> Array:
    """Rounded to the odd float32 neighbour, which leaves a second rounding no false tie."""
    nearest = values.astype(np.float32)
    other = np.nextafter(nearest, np.where(values > nearest, np.inf, -np.inf).astype(np.float32))
    return np.where((nearest == values) | (bits(nearest) % 2 == 1), nearest, other)


def rounded(values: Array, dtype: DType) -> Array:
    """As a kernel rounds: to float32, then to the dtype. The result is in a type that is quick to compare."""
    if dtype.integer:
        return values
    return (
        values.astype(np.float32).astype(numpy_dtype(dtype.name), copy=False).astype(np.float32, copy=False)
    )


def joined(*parts: Inputs) -> Inputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Maker:
    """What every kind of arithmetic needs to make the trials of one check on one workload."""

    def __init__(self, check: Check, params: Params, random: np.random.Generator, inexact: float) -> None:
        self.check = check
        self.params = params
        self.random = random
        self.inexact = inexact
        self.tensors = params.inputs()
        self.dtypes = {name: DTYPES[tensor.dtype] for name, tensor in self.tensors.items()}
        self.output = params.output()

    def launches(self, outputs: int = _OUTPUTS_WANTED) -> int:
        """Enough to give this many outputs, so that luck can't pass a small workload."""
        return self.affordable(-(-outputs // self.output.size))

    def affordable(self, launches: int, most_elements: int = _MOST_ELEMENTS) -> int:
        elements = sum(tensor.size for tensor in (*self.tensors.values(), self.output))
        return max(1, min(launches, _MOST_LAUNCHES, most_elements // elements))

    def shapes(self, launches: int) -> dict[str, tuple[int, ...]]:
        return {name: (launches, *tensor.shape) for name, tensor in self.tensors.items()}

    def in_parts(self, themes: Iterable[tuple[str, Inputs]]) -> Iterator[tuple[str, Inputs]]:
        """A large workload's launches one by one, since their references take far more memory."""
        step = self.affordable(_MOST_LAUNCHES, _MOST_ELEMENTS_AT_ONCE)
        for theme, inputs in themes:
            for start in range(0, len(next(iter(inputs.values()))), step):
                yield theme, {name: array[start : start + step] for name, array in inputs.items()}

    def stored(self, values: Mapping[str, Array]) -> Inputs:
        return {name: np.asarray(values[name], numpy_dtype(each.name)) for name, each in self.dtypes.items()}

    def reference(self, inputs: Mapping[str, Array]) -> Array:
        def checked(*arrays: Array) -> Array:
            result = np.asarray(self.params.reference(*arrays))
            if result.shape != self.output.shape or result.dtype != np.float64:
                raise TypeError(
                    f"reference() gave {result.dtype} {result.shape}, not float64 {self.output.shape}"
                )
            return result

        return self._each(checked, inputs)

    def stated_error(self, error: Callable[..., Array], inputs: Inputs, expected: Array) -> Array:
        """The operator's own bound."""
        bound = self._each(lambda *arrays: np.broadcast_to(error(*arrays), self.output.shape), inputs)
        bound = np.where(np.isfinite(expected), bound, 0)
        if not (bound >= 0).all():
            raise ValueError("error() gave NaN or a negative number for a finite output")
        return bound

    def trial(
        self, theme: str, inputs: Inputs, expected: Array, error: Array | float = 0.0, **flags: bool
    ) -> Trial:
        dtype = DTYPES[self.output.dtype]
        return Trial(self.check, theme, inputs, expected, np.asarray(error), dtype, **flags)

    def _each(self, function: Callable[..., Array], inputs: Mapping[str, Array]) -> Array:
        wide: Sequence[Array] = [inputs[name].astype(np.float64) for name in self.tensors]
        results = [function(*(array[launch, ...] for array in wide)) for launch in range(len(wide[0]))]
        return np.stack(results)
