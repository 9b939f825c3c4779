"""Learns from an operator's reference how it weights the terms of its sums: by 1, by a sign, or by a scale.

The probes have a generator of their own, so they don't depend on the seed and don't disturb the inputs.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.oracle.maker import Inputs, reference_of
from opmatrix.oracle.values import signed, signs

_OUTPUTS_WANTED = 16
_DISTINCT = 1021
"""A probe repeats this many random integers, which is quicker than drawing a large tensor."""
_SIGN_DRAWS = 32
_SIZE_DRAWS = 16
_MARGIN = 2
"""The factor by which the random draws may underestimate the size of a sum's terms."""


@dataclass(frozen=True)
class Weights:
    """What a reference multiplies the terms of its sums by."""

    plain: bool
    """Every term is added as it is, so the reference of absolute values is the sum of the terms' sizes."""
    whole: bool
    """The weights are signs, or integers that make no sum larger, so integer inputs give exact sums."""
    reach: float = 1.0
    """The largest sum of products that was seen on factors of 1 and -1. Plain sums don't measure it."""
    full: Array | bool = False
    """The outputs that are known to have all their terms. Plain sums don't measure it."""


def weights_of(params: Params, sums: SumOfProducts) -> Weights:
    return _weights(type(params), params.model_dump_json(), replace(sums, accumulator="float32"))


@functools.lru_cache(maxsize=1)
def _weights(operator: type[Params], fields: str, sums: SumOfProducts) -> Weights:
    probes = _Probes(operator.model_validate_json(fields), sums)
    on_ones, count = probes.filled({}).max(), sums.terms + len(probes.addends)
    # Weights that average to 1 and are whole for each element of the last factor are taken to be whole.
    on_integers = probes.on_integers(sums.factors[-1:] if on_ones == count else sums.factors, 1)
    integers = all((each == np.rint(each)).all() for each in on_integers)
    if sums.mean:
        unscaled = 0.5 <= on_ones <= (1 + len(probes.addends)) * (1 + 2.0**-30)
    else:
        unscaled = integers and on_ones <= count
    if unscaled and probes.never_subtracts():
        return Weights(plain=True, whole=not sums.mean)
    products, addends = (probes.largest_on_signs(names) for names in (sums.factors, probes.addends))
    reach = float(products.max())
    whole = integers and not sums.mean and reach <= sums.terms and addends.max() <= len(probes.addends)
    uniform = np.maximum(*(abs(probes.filled(probes.no_addends | {sums.factors[0]: one})) for one in (1, -1)))
    alike = sums.padded is None and 0 < uniform.max() <= uniform.min() * (1 + 2.0**-30)
    return Weights(False, bool(whole), reach or sums.terms, alike | (whole & (products == sums.terms)))


class _Probes:
    """Calls the reference on inputs that reveal its weights."""

    def __init__(self, params: Params, sums: SumOfProducts) -> None:
        self._params, self._sums, self._random = params, sums, np.random.default_rng(0)
        self._shapes = {name: (1, *tensor.shape) for name, tensor in params.inputs().items()}
        self.addends = [name for name in self._shapes if name not in sums.factors]
        self.no_addends = dict.fromkeys(self.addends, 0)

    def filled(self, values: Mapping[str, Array | float]) -> Array:
        """Compute the reference for one launch. An input that isn't given is all ones."""
        inputs = {name: np.full(shape, values.get(name, np.int8(1))) for name, shape in self._shapes.items()}
        return reference_of(self._params, inputs)

    def on_integers(self, factors: Sequence[str], sign: int) -> list[Array]:
        """Compute references with random integers of one sign in each factor in turn, and in the addends."""
        return [
            self.filled({name: sign * self._integers(name) for name in (factor, *self.addends)})
            for factor in factors
            for _ in range(-(-_OUTPUTS_WANTED // self._params.output().size))
        ]

    def never_subtracts(self) -> bool:
        """Test whether all weights are positive. Only then is every non-empty sum of infinities +inf."""
        factors = [self._sums.padded] if self._sums.padded else self._sums.factors  # 0 * inf would be NaN
        results = [self.filled(dict.fromkeys((name, *self.addends), np.inf)) for name in factors]
        if all((each == np.inf).all() for each in results):
            return True
        # A ReLU also gives 0, but for one sign only.
        empty = ~np.any([each for sign in (1, -1) for each in self.on_integers(self._sums.factors, sign)], 0)
        return all((each == np.where(empty, 0, np.inf)).all() for each in results)

    def largest_on_signs(self, names: Sequence[str]) -> Array:
        """Find the largest size of each output when these inputs hold 1 and -1, and the others hold 0."""
        largest, zeros = np.zeros(()), dict.fromkeys(self._shapes, 0)
        for draw in range(_SIGN_DRAWS if names else 0):
            drawn = {name: signs(self._shapes[name], self._random) if draw else 1 for name in names}
            for inputs in _both_signs(zeros | drawn, self._sums):
                largest = np.maximum(largest, np.abs(self.filled(inputs)))
        return largest

    def _integers(self, name: str) -> Array:
        return np.resize(self._random.integers(1, 2**15, _DISTINCT, np.int16), self._shapes[name])


def _both_signs(inputs: Mapping[str, Any], sums: SumOfProducts) -> Iterator[Mapping[str, Any]]:
    """Yield the inputs, and then inputs that negate every sum. A ReLU can hide only one of the two."""
    yield inputs
    yield {name: each if name in sums.factors[1:] else -each for name, each in inputs.items()}


def estimated_size(params: Params, sums: SumOfProducts, inputs: Inputs, terms: float) -> Array:
    """Estimate from above the sum of the terms' absolute values, for sums of at most `terms` terms.

    Under random signs, a sum's mean square is the sum of its terms' squares, whatever their weights. By the
    Cauchy-Schwarz inequality, n absolute values add up to at most sqrt(n) times the root of that. The inputs
    must be finite, and in float64.
    """
    random, squares = np.random.default_rng(0), np.zeros(())
    for _ in range(_SIZE_DRAWS):
        # The sizes vary too, or terms of one size could cancel in every draw.
        drawn = {
            name: each * signed(random.uniform(0.5, 1.5, each.shape), random) for name, each in inputs.items()
        }
        sizes = np.maximum(*(np.abs(reference_of(params, each)) for each in _both_signs(drawn, sums)))
        squares = squares + sizes**2
    size = _MARGIN * np.sqrt(terms * squares / _SIZE_DRAWS)
    # Terms that always cancel, as on the diagonal of a[i]*b[j] - a[j]*b[i], still leave a rounding behind.
    most = weights_of(params, sums).reach * math.prod(largest_of(inputs[name], size) for name in sums.factors)
    return np.where(size > most * 2.0**-40, size, most)


def largest_of(values: Array, outputs: Array) -> Array:
    """Return the largest absolute value in each launch, in a shape that broadcasts to the outputs."""
    return np.asarray(np.abs(values).reshape(len(values), -1).max(1).reshape(-1, *[1] * (outputs.ndim - 1)))
