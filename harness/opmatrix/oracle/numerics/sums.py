"""Bounds how far each choice can move a sum of products."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import Array, bits
from opmatrix.api.dtypes import DTYPES, FLOAT32
from opmatrix.api.params import Params
from opmatrix.base.numerics import Numerics
from opmatrix.oracle.maker import Inputs, reference_of, widened
from opmatrix.oracle.numerics.scope import has_relu
from opmatrix.oracle.sums import Terms, terms_of
from opmatrix.oracle.terms import weights_of
from opmatrix.oracle.trial import Trial, ulp

TF32_DIGITS = 11
_BELOW_TF32 = 2 ** (FLOAT32.precision - TF32_DIGITS) - 1
_MOST_PRODUCTS_AT_ONCE = 2**20
_UNSIGNED_SHIFT = 128
_INT16 = np.iinfo(np.int16)


def expectations(
    numerics: Numerics, params: Params, sums: SumOfProducts, trial: Trial
) -> Iterator[tuple[Array, Array]]:
    """Yield each result that the choices can lead to, with how far a kernel may lie from it."""
    if numerics.int8_pairs:
        yield from _saturated(params, sums, trial)
        return
    wide = widened(trial.inputs)
    finite = {name: np.nan_to_num(each, posinf=0, neginf=0) for name, each in wide.items()}
    rounding, overflows = _rounded_steps(numerics, params, sums, finite)
    error = trial.error + rounding
    if numerics.products:
        error = error + _gain(params, sums, finite, _grown_to_tf32(sums, trial, finite))
    error = np.where(np.isnan(trial.expected), trial.error, error)
    yield trial.expected, error
    if (overflows := overflows & ~np.isnan(trial.expected)).any():
        for result in (np.inf, -np.inf, np.nan, *[0.0] * has_relu(params)):
            yield np.where(overflows, result, trial.expected), trial.error
    if numerics.subnormals:
        yield _flushed(numerics, params, sums, trial, wide, finite, error)
    if numerics.products:  # cutting digits can turn a NaN into infinity, and so can rounding a large number
        for carry in (0, _BELOW_TF32 // 2 + 1):
            cut = {name: _as_tf32(trial.inputs[name], carry) for name in sums.factors}
            yield reference_of(params, {**trial.inputs, **cut}), error


def steps_of(params: Params, sums: SumOfProducts) -> int:
    """Count a term's roundings outside the sum: as a product, at each addend, and in a mean or a scale."""
    addends = len(params.inputs()) - len(sums.factors)
    return len(sums.factors) - 1 + addends + (0 if weights_of(params, sums).whole else 2)


def _rounded_steps(
    numerics: Numerics, params: Params, sums: SumOfProducts, finite: Inputs
) -> tuple[Array | float, Array]:
    """Bound what rounding to the dtype adds to each sum's error, and mark the sums that it may overflow."""
    dtype = DTYPES[params.dtype]
    if numerics.accumulator:
        terms = terms_of(params, replace(sums, accumulator=dtype.name), finite)
        error = terms.error(dtype)
    elif numerics.intermediates and (steps := steps_of(params, sums)):
        terms = terms_of(params, sums, finite)
        underflow = Terms(np.zeros(()), terms.roundings, terms.gain).error(dtype) * (len(sums.factors) - 1)
        error = terms._replace(roundings=steps).error(dtype) + underflow
    else:
        return 0.0, np.zeros((), bool)
    # A partial result can overflow in some order once the terms' sizes add up to the largest number.
    total = terms.magnitude * (sums.terms if sums.mean else 1)
    return error, total + error > dtype.largest


def _gain(params: Params, sums: SumOfProducts, smaller: Inputs, larger: Inputs) -> Array:
    """Bound how much each sum changes if its inputs move between two sets of values of the same signs."""
    if weights_of(params, sums).plain:
        low, high = (
            reference_of(params, {name: abs(it) for name, it in each.items()}) for each in (smaller, larger)
        )
        return np.asarray(np.abs(high - low))
    total = np.zeros(())
    for name in (each for each in larger if (larger[each] != smaller[each]).any()):
        partners = {it: each * (it in sums.factors and name in sums.factors) for it, each in larger.items()}
        total = total + terms_of(params, sums, partners | {name: larger[name] - smaller[name]}).magnitude
    return total


def _grown_to_tf32(sums: SumOfProducts, trial: Trial, finite: Inputs) -> Inputs:
    """Move each factor that TF32 doesn't hold away from zero, by one of TF32's steps."""
    steps = {
        name: np.copysign(ulp(finite[name], FLOAT32) * (_BELOW_TF32 + 1), finite[name])
        * (bits(trial.inputs[name]) & _BELOW_TF32 != 0)
        for name in sums.factors
    }
    return finite | {name: finite[name] + step for name, step in steps.items()}


def _as_tf32(values: Array, carry: int) -> Array:
    """Truncate the values or, with a carry, round them. Rounding keeps a NaN."""
    cut = ((bits(values) + np.uint32(carry)) & ~np.uint32(_BELOW_TF32)).view(np.float32)
    return np.where(np.isnan(values) & (carry > 0), values, cut)


def _flushed(
    numerics: Numerics,
    params: Params,
    sums: SumOfProducts,
    trial: Trial,
    wide: Inputs,
    finite: Inputs,
    error: Array,
) -> tuple[Array, Array]:
    """Return the centre and the radius of the sums that flushing subnormals can give.

    Each term with a subnormal input may be kept or lost, so the centre counts half of each such term.
    """

    def halved(inputs: Inputs) -> Inputs:
        least = {name: 2.0 ** DTYPES[each.dtype.name].min_exponent for name, each in trial.inputs.items()}
        return {name: np.where(np.abs(each) < least[name], each / 2, each) for name, each in inputs.items()}

    # Each product and each partial sum can lose less than the least normal number of the type that holds it.
    held_in = DTYPES[params.dtype if numerics.intermediates or numerics.accumulator else sums.accumulator]
    underflow = 2 * (sums.terms + len(wide)) * 2.0**held_in.min_exponent
    lost = _gain(params, sums, halved(finite), finite) * (1 + 2.0**-20)
    return reference_of(params, halved(wide)), error + lost + underflow


def _saturated(params: Params, sums: SumOfProducts, trial: Trial) -> Iterator[tuple[Array, Array]]:
    """Yield the centres and radii of the sums that a kernel can give if its pairs of products saturate.

    Any neighbouring pair may saturate at 16 bits, as in x86's `pmaddubsw`. That instruction needs one
    unsigned factor, so a kernel may add 128 to either of two signed ones. It multiplies the stored numbers,
    and corrects the sum for any zero points. A pair may start at any term, since a kernel may cut the sum
    into blocks of odd length.
    """
    shapes = [trial.inputs[name].shape[1:] for name in sums.factors]
    long = [[axis for axis, extent in enumerate(shape) if extent == sums.terms] for shape in shapes]
    signed = all(trial.inputs[name].dtype == np.int8 for name in sums.factors)
    shifts = [(0, 0), *[(_UNSIGNED_SHIFT, 0), (0, _UNSIGNED_SHIFT)] * signed]
    # The summed axes are those with which the plain dot products give the reference.
    for axes in itertools.product(*long):
        totals = np.zeros((trial.launches, params.output().size))
        lost, sizes = np.zeros((2, len(shifts), *totals.shape))
        for launch, outputs, first, second in _dot_products(
            params, sums, trial, dict(zip(sums.factors, axes, strict=True))
        ):
            totals[launch, outputs] = ((first - sums.zero_points[0]) * (second - sums.zero_points[1])).sum(1)
            for index, (one, other) in enumerate(shifts):
                products = (first + one) * (second + other)
                pairs = products[:, :-1] + products[:, 1:]
                pairs -= pairs.clip(_INT16.min, _INT16.max)
                lost[index, launch, outputs], sizes[index, launch, outputs] = pairs.sum(1), abs(pairs).sum(1)
        if (totals.reshape(shape := trial.expected.shape) == trial.expected).all():
            for loss, size in zip(lost, sizes, strict=True):
                yield trial.expected - loss.reshape(shape) / 2, trial.error + size.reshape(shape) / 2
            return
    # In anything but a plain matrix product the pairs aren't known, so each may lose the most that one can.
    yield trial.expected, trial.error + sums.terms * 2.0**14


def _dot_products(
    params: Params, sums: SumOfProducts, trial: Trial, along: Mapping[str, int]
) -> Iterator[tuple[int, slice, Array, Array]]:
    """Give the two vectors behind each output, a few at a time. `along` has each factor's summed axis."""
    rows, taken = [], []
    for name, axis in along.items():
        vectors = np.moveaxis(trial.inputs[name], axis + 1, -1).astype(np.int32)
        rows.append(vectors.reshape(trial.launches, -1, vectors.shape[-1]))
        # If each vector holds just its own number and the other factor is all ones, an output is that number.
        numbered = np.zeros(vectors[:1].shape)
        numbered[..., 0].flat[:] = np.arange(rows[-1].shape[1])
        probe = {each: np.full(array[:1].shape, float(each in along)) for each, array in trial.inputs.items()}
        probe[name] = np.moveaxis(numbered, -1, axis + 1)
        numbers = reference_of(params, {each: array + sums.zero_point(each) for each, array in probe.items()})
        taken.append(numbers.reshape(-1).astype(np.intp).clip(0, rows[-1].shape[1] - 1))
    step = max(1, _MOST_PRODUCTS_AT_ONCE // rows[0].shape[2])
    for launch, start in itertools.product(range(trial.launches), range(0, len(taken[0]), step)):
        outputs = slice(start, start + step)
        yield launch, outputs, rows[0][launch, taken[0][outputs]], rows[1][launch, taken[1][outputs]]
