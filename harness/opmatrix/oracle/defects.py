"""Models a kernel that reads one element too far, for the `non_finite` of a known failure's limits."""

import math

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.oracle.maker import reference_of, widened
from opmatrix.oracle.numerics.scope import has_relu
from opmatrix.oracle.trial import Trial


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
    """Extend a mask from the start of each axis to its end, since a kernel may put any axis innermost."""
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
