"""Models the faults that only a known failure's `within` can name, using only the operator's reference."""

import math

import numpy as np

from opmatrix.api.arithmetic import Selection
from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.oracle.maker import reference_of, widened
from opmatrix.oracle.numerics.scope import Inapplicable, has_relu
from opmatrix.oracle.trial import Trial


def in_window(params: Params, trial: Trial, got: Array, asked: Array) -> Array:
    """Mark the `asked` outputs of a maximum that equal some element of their own window.

    If all but a few values of the input are hidden, the reference gives the largest of those in each window.
    That decides an output, unless its window also holds a larger one of the few. Then it is tried again.
    """
    selection, found = params.arithmetic(), np.zeros_like(asked)
    if not isinstance(selection, Selection):
        return found
    name, wide = next(iter(trial.inputs)), widened(trial.inputs)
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
        for name, each in widened(trial.inputs).items()
    }
    spoiled = np.isnan(got) | (has_relu(params) & (got == 0))  # a ReLU may turn the NaN into 0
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
