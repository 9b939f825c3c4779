"""Models the faults that a known failure's `within` can name, using only the operator's reference."""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from opmatrix.api.arithmetic import Selection, SumOfProducts
from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.oracle.maker import Inputs, reference_of
from opmatrix.oracle.trial import Trial, rounded

_MOST_PRODUCTS_AT_ONCE = 2**20
_UNSIGNED_SHIFT = 128
_INT16 = np.iinfo(np.int16)


class Inapplicable(Exception):
    """A `within` asks for something that this operator doesn't have."""


def ignores_nan(params: Params, trial: Trial, got: Array) -> Array:
    """A mask of the outputs that should be NaN, and hold what a maximum that skips NaN would give."""
    lost = np.isnan(trial.expected)
    if isinstance(params.arithmetic(), SumOfProducts):  # its only maximum is the ReLU
        return np.asarray(lost & (got == 0))
    inputs = {name: np.where(np.isnan(each), -np.inf, each) for name, each in _wide(trial).items()}
    rest = rounded(reference_of(params, inputs), trial.dtype)
    # Where nothing is left, a maximum gives its starting value: -inf, or about the lowest finite number.
    start = (rest == -np.inf) & (got <= -trial.dtype.largest * (1 - 1e-6))
    return np.asarray(lost & ((got == rest) | start))


def in_window(params: Params, trial: Trial, got: Array, asked: Array) -> Array:
    """Mark the `asked` outputs of a maximum that equal some element of their own window.

    If all but a few values of the input are hidden, the reference gives the largest of those in each window.
    That decides an output, unless its window also holds a larger one of the few. Then it is tried again.
    """
    selection, found = params.arithmetic(), np.zeros_like(asked)
    if not isinstance(selection, Selection):
        return found
    name, wide = next(iter(trial.inputs)), _wide(trial)
    for launch in range(trial.launches):
        inputs = {each: array[launch : launch + 1] for each, array in wide.items()}
        data, output = inputs[name], got[launch : launch + 1]
        pending = asked[launch : launch + 1] & np.isfinite(output)
        if not pending.any():
            continue
        values, places = np.unique(data, return_inverse=True)
        while len(wanted := np.unique(output[pending])):
            step, before = min(selection.terms, len(wanted)), pending.copy()
            for shown in (wanted[start::step] for start in range(step)):
                visible = np.isin(values, shown)[places].reshape(data.shape)
                largest = reference_of(params, inputs | {name: np.where(visible, data, -np.inf)})
                found[launch : launch + 1] |= pending & (largest == output)
                pending[pending] = ~np.isin(output[pending], shown) | (largest[pending] > output[pending])
            if (pending == before).all():
                raise Inapplicable("'nan_in_max' needs an operator that takes a maximum")
    return found


def spoiled_by_neighbour(params: Params, trial: Trial, got: Array) -> Array:
    """A mask of the outputs that are NaN where a kernel which reads one element too far could make them so.

    They are the outputs that depend on a NaN or infinite input or on its neighbour, and the neighbours of
    those outputs, since a kernel may first gather the inputs of neighbouring outputs side by side.
    """
    inputs = {
        name: np.where(_with_neighbours(_wrapped(~np.isfinite(each))), np.nan, 1.0)
        for name, each in _wide(trial).items()
    }
    first, *others = (np.ones(each[:1].shape) for each in inputs.values())
    lowest = reference_of(params, dict(zip(inputs, (-np.inf * first, *others), strict=True)))
    has_relu = not (lowest < 0).any()  # which may turn the NaN into 0
    spoiled = np.isnan(got) | (has_relu & (got == 0))
    return np.asarray(spoiled & _with_neighbours(np.isnan(reference_of(params, inputs))))


def _wrapped(mask: Array) -> Array:
    """Mark the end of each axis where its start is marked. A kernel may have put any axis innermost."""
    wrapped = mask.copy()
    for axis in range(1, mask.ndim):
        wrapped.swapaxes(0, axis)[-1] |= mask.swapaxes(0, axis)[0]
    return wrapped


def _with_neighbours(mask: Array) -> Array:
    """Add the elements one step away along any axis. In memory, a row's end adjoins the next row's start."""
    rows, shape = mask.reshape(len(mask), -1), mask.shape[1:]
    grown = rows.copy()
    for step in {math.prod(shape[axis + 1 :]) for axis in range(len(shape))}:
        grown[:, step:] |= rows[:, :-step]
        grown[:, :-step] |= rows[:, step:]
    return grown.reshape(mask.shape)


def lost_to_flushing(params: Params, trial: Trial) -> Array:
    """Bound what flushing can take from each sum: the terms with a subnormal input, and underflow."""
    sums = _sums(params, "subnormals")
    sizes = {name: np.abs(each) for name, each in _wide(trial).items()}
    normal = {
        name: each * (each >= 2.0 ** DTYPES[trial.inputs[name].dtype.name].min_exponent)
        for name, each in sizes.items()
    }
    terms = np.abs(reference_of(params, sizes) - reference_of(params, normal))
    # Each product and each partial sum can lose less than the least normal number, and so can the output.
    steps = 2 * (sums.terms + len(sizes)) * 2.0 ** DTYPES[sums.accumulator].min_exponent
    return np.asarray(np.nan_to_num(terms, posinf=0) + steps + 2.0**trial.dtype.min_exponent)


def lost_to_saturation(params: Params, trial: Trial) -> Array:
    """Compute what each int8 sum loses if its products are added in pairs that saturate at 16 bits.

    x86's `pmaddubsw` does that. It needs one unsigned factor, so the first has 128 added to it.
    """
    sums = _sums(params, "int8_pairs")
    shapes = [trial.inputs[name].shape[1:] for name in sums.factors]
    long = [[axis for axis, extent in enumerate(shape) if extent == sums.terms] for shape in shapes]
    # The summed axes are those with which the plain dot products give the reference.
    for axes in itertools.product(*long) if len(sums.factors) == 2 else ():
        along = dict(zip(sums.factors, axes, strict=True))
        totals, lost = np.zeros((2, trial.launches, params.output().size))
        for launch, outputs, first, second in _dot_products(params, trial, along):
            pairs = np.add.reduceat((first + _UNSIGNED_SHIFT) * second, np.arange(0, sums.terms, 2), 1)
            lost[launch, outputs] = (pairs - pairs.clip(_INT16.min, _INT16.max)).sum(1)
            totals[launch, outputs] = (first * second).sum(1)
        if (totals.reshape(trial.expected.shape) == trial.expected).all():
            return np.asarray(lost.reshape(trial.expected.shape))
    raise Inapplicable("'int8_pairs' needs a matrix product with no bias and no ReLU")


def _dot_products(
    params: Params, trial: Trial, along: Mapping[str, int]
) -> Iterator[tuple[int, slice, Array, Array]]:
    """Give the two vectors behind each output, a few at a time. `along` has each factor's summed axis."""
    rows, taken = [], []
    for name, axis in along.items():
        vectors = np.moveaxis(trial.inputs[name], axis + 1, -1).astype(np.int64)
        rows.append(vectors.reshape(trial.launches, -1, vectors.shape[-1]))
        # If each vector holds just its own number and the other factor is all ones, an output is that number.
        numbered = np.zeros(vectors[:1].shape)
        numbered[..., 0].flat[:] = np.arange(rows[-1].shape[1])
        probe = {each: np.full(array[:1].shape, each in along) for each, array in trial.inputs.items()}
        numbers = reference_of(params, probe | {name: np.moveaxis(numbered, -1, axis + 1)})
        taken.append(numbers.reshape(-1).astype(np.intp).clip(0, rows[-1].shape[1] - 1))
    step = max(1, _MOST_PRODUCTS_AT_ONCE // rows[0].shape[2])
    for launch, start in itertools.product(range(trial.launches), range(0, len(taken[0]), step)):
        outputs = slice(start, start + step)
        yield launch, outputs, rows[0][launch, taken[0][outputs]], rows[1][launch, taken[1][outputs]]


def _sums(params: Params, key: str) -> SumOfProducts:
    if not isinstance(sums := params.arithmetic(), SumOfProducts):
        raise Inapplicable(f"{key!r} needs an operator that is a sum of products")
    return sums


def _wide(trial: Trial) -> Inputs:
    return {name: each.astype(np.float64) for name, each in trial.inputs.items()}
