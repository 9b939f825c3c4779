"""The inputs, expected output and bound of each check on a sum of products.

`docs/checks.md` has the derivations.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opmatrix.api.params import Params
from opmatrix.arrays import Array, numpy_dtype
from opmatrix.checks import Check
from opmatrix.dtypes import DTYPES, DType

_ACCUMULATOR = DTYPES["float32"]
_MOST_EXACT_TERMS = 2**22
_RANDOM_TERMS = 256
_SMALLEST_RANDOM = 0.25
_BEYOND_FLOAT16 = 2.0**26


@dataclass(frozen=True)
class Trial:
    check: Check
    inputs: Mapping[str, Array]
    expected: Array
    """In float64."""
    dtype: DType
    magnitude: Array | None = None
    """For each output, the sum of its terms' absolute values. `None` if the output must be exact."""
    terms: Array | int = 0
    """For each output, how many of its terms aren't zero."""

    def bound(self, inexact: float = 0.0) -> Array:
        """How far each output may lie from `expected`."""
        if self.magnitude is None:
            return np.zeros(())
        # Each of n terms is rounded at most n times, in any order of summation.
        roundings = self.terms * 2.0**-_ACCUMULATOR.precision
        # A transform such as Winograd's spreads error between outputs, so take the largest magnitude.
        error = roundings / (1 - roundings) * self.magnitude + inexact * self.magnitude.max()
        # Then the sum is rounded once, to the output's dtype: half a unit in the last place.
        _, exponent = np.frexp(np.maximum(np.abs(self.expected) + error, 2.0**self.dtype.min_exponent))
        return np.asarray(error + np.ldexp(0.5, exponent - self.dtype.precision))


def make_trial(check: Check, params: Params, workload: str, seed: int) -> Trial:
    """The same on every target and machine: it depends on these arguments alone."""
    digest = hashlib.sha256(f"{seed} {workload} {check}".encode()).digest()
    generator = np.random.default_rng(int.from_bytes(digest))
    return {Check.EXACT: _exact, Check.RANDOM: _random}[check](params, generator)


def _exact(params: Params, generator: np.random.Generator) -> Trial:
    tensors, arithmetic, output = params.inputs(), params.arithmetic(), DTYPES[params.output().dtype]
    first, second = arithmetic.factors
    addends = [name for name in tensors if name not in arithmetic.factors]
    # With no term above `largest`, every partial sum is an integer that the accumulator holds exactly.
    largest = 2**_ACCUMULATOR.precision // (min(arithmetic.terms, _MOST_EXACT_TERMS) + len(addends))
    whole = {name: 2 ** DTYPES[tensor.dtype].precision for name, tensor in tensors.items()}
    most = {first: min(math.isqrt(largest), whole[first])}
    most[second] = min(largest // most[first], whole[second])
    # Powers of two change no significand. They keep the sum from overflowing a float16 output...
    shrink = max(0, _ACCUMULATOR.precision - output.max_exponent)
    shift = {first: -(shrink // 2), second: shrink // 2 - shrink}
    for name in addends:
        # ...and make an addend as large as a product, so that rounding doesn't hide its loss.
        most[name] = min(most[first] * most[second], whole[name])
        shift[name] = (most[first] * most[second] // most[name]).bit_length() - 1 - shrink
    values = {
        name: _signed(generator.integers(1, most[name], tensor.shape, np.int32, endpoint=True), generator)
        * np.float32(2.0 ** shift[name])
        for name, tensor in tensors.items()
    }
    if arithmetic.terms > _MOST_EXACT_TERMS:
        values[second] = _thinned(values[second], _MOST_EXACT_TERMS / 2 / arithmetic.terms, generator)
    inputs = _stored(values, params)
    exact = _reference(params, inputs).astype(np.float32)
    return Trial(Check.EXACT, inputs, exact.astype(numpy_dtype(output.name)).astype(np.float64), output)


def _random(params: Params, generator: np.random.Generator) -> Trial:
    tensors, arithmetic = params.inputs(), params.arithmetic()
    # No value is near zero, so the loss of any one term shows.
    values = {
        name: _signed(generator.uniform(_SMALLEST_RANDOM, 1, tensor.shape), generator)
        for name, tensor in tensors.items()
    }
    if all(tensors[name].dtype == "bfloat16" for name in arithmetic.factors):
        # float16 has the digits for a bfloat16, but not the range. The products stay as they were.
        for name, scale in zip(arithmetic.factors, (1 / _BEYOND_FLOAT16, _BEYOND_FLOAT16), strict=True):
            values[name] *= np.float32(scale)
    if thin := arithmetic.terms > _RANDOM_TERMS:
        name = arithmetic.factors[1]
        values[name] = _thinned(values[name], _RANDOM_TERMS / arithmetic.terms, generator)
    inputs = _stored(values, params)
    return Trial(
        Check.RANDOM,
        inputs,
        expected=_reference(params, inputs),
        dtype=DTYPES[params.output().dtype],
        magnitude=_reference(params, {name: np.abs(array) for name, array in inputs.items()}),
        terms=(
            _reference(params, {name: array != 0 for name, array in inputs.items()})
            if thin
            else arithmetic.terms + len(tensors) - len(arithmetic.factors)
        ),
    )


def _signed(magnitudes: Array, generator: np.random.Generator) -> Array:
    signs = generator.integers(0, 2, magnitudes.shape, np.int8) * 2 - 1
    return np.asarray(magnitudes.astype(np.float32) * signs)


def _thinned(values: Array, share: float, generator: np.random.Generator) -> Array:
    return np.where(generator.random(values.shape, np.float32) < share, values, np.float32(0))


def _stored(values: Mapping[str, Array], params: Params) -> dict[str, Array]:
    return {name: np.asarray(values[name], numpy_dtype(each.dtype)) for name, each in params.inputs().items()}


def _reference(params: Params, inputs: Mapping[str, Array]) -> Array:
    result = np.asarray(params.reference(*(array.astype(np.float64) for array in inputs.values())))
    if result.shape != params.output().shape or result.dtype != np.float64:
        raise TypeError(
            f"reference() gave {result.dtype} {result.shape}, not float64 {params.output().shape}"
        )
    if not np.isfinite(result).all():
        raise ValueError("reference() gave NaN or infinity for finite inputs")
    return result
