"""Works out what a maximum may give once it has met a NaN."""

from typing import Any

import numpy as np

from opmatrix.api.arithmetic import Selection
from opmatrix.api.arrays import Array, bits
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.oracle.maker import Inputs, reference_of, widened
from opmatrix.oracle.numerics.scope import Inapplicable
from opmatrix.oracle.trial import Trial


def is_a_start(trial: Trial, got: Array) -> Array:
    """Mark the outputs that hold what a maximum may start from: -inf, or about the lowest finite number."""
    return np.asarray(got <= -trial.dtype.largest * (1 - 1e-6))


def meets_signalling_nan(params: Params, trial: Trial) -> Array:
    """Mark the outputs whose window holds a signalling NaN.

    IEEE 754's `maxNum`, as C's `fmax` and Arm's `fmaxnm` have it, gives a quiet NaN for such an operand. The
    next step drops that NaN, and the maximum so far with it.
    """

    def only_signalling(values: Array) -> Array:
        quiet = bits(values) >> DTYPES[values.dtype.name].precision - 2 & 1
        return np.where(np.isnan(values) & (quiet == 0), np.nan, 0)

    return np.isnan(reference_of(params, {name: only_signalling(it) for name, it in trial.inputs.items()}))


def in_window(params: Params, trial: Trial, got: Array, asked: Array) -> Array:
    """Mark the `asked` outputs of a maximum that equal some element of their own window.

    The reference is run with all but a few of the input's values replaced by -inf. An output is found if the
    reference then returns it. If its window holds a larger one of the few values, it is tried again in the
    next round.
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


def ignoring_nan(params: Params, inputs: Inputs) -> Array:
    """Compute the reference with `fmax` in place of each `maximum`, so that it drops a NaN from any step."""
    return reference_of(params, inputs, _Dropping)


class _Dropping(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keys: Any) -> Any:
        if "out" in keys:
            keys["out"] = tuple(map(np.asarray, keys["out"]))
        step = getattr(np.fmax if ufunc is np.maximum else ufunc, method)
        return np.asarray(step(*map(np.asarray, operands), **keys)).view(_Dropping)
