"""Decides which wrong elements lie within the limits that a known failure gives for its fault."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from opmatrix.api.arithmetic import Derived
from opmatrix.api.arrays import Array, bits, numpy_dtype
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.checks import Allowance, KnownFailure
from opmatrix.base.numerics import Numerics
from opmatrix.oracle import defects
from opmatrix.oracle.describe import largest_reference
from opmatrix.oracle.folding.tile import frame_of
from opmatrix.oracle.maker import reference_of
from opmatrix.oracle.numerics.permits import permits
from opmatrix.oracle.numerics.scope import Inapplicable
from opmatrix.oracle.trial import Trial, rounded, ulp

_CLASSES: dict[str, Callable[[Array], Array | bool]] = {
    "nan": np.isnan,
    "finite": np.isfinite,
    "unwritten": lambda _: False,
}


def allowed(
    entry: KnownFailure,
    numerics: Numerics,
    params: Params,
    trial: Trial,
    got: Array,
    wrong: Array,
    unwritten: Array,
    notes: list[str],
) -> Array:
    """Mark the `wrong` elements that the entry's limits cover, and note any limit that can't apply."""
    covered = np.zeros_like(wrong)
    for within in entry.within:
        try:
            chosen = _chosen(within, trial, wrong & ~covered)
            if "unwritten" in within.output:
                covered |= chosen & unwritten
            if (chosen := chosen & ~unwritten).any():
                for mask in _possible(within, numerics, params, trial, got, chosen):
                    covered |= chosen & mask
        except Inapplicable as error:
            notes.append(f"the 'within' at {entry.where} can't apply: {error}")
    return covered


def _chosen(within: Allowance, trial: Trial, chosen: Array) -> Array:
    """Narrow a mask, in place, to the elements that one `within` entry selects."""
    if within.input_kind and trial.input_kind.lower() not in map(str.lower, within.input_kind):
        return np.zeros_like(chosen)
    for name, numbers in within.inputs:
        values = _input(trial, name)
        chosen &= _own_elements(_among(numbers, values, DTYPES[values.dtype.name]), chosen)
    if within.reference:
        # A finite reference that overflows the dtype is still a finite one.
        finite = np.isfinite(trial.expected) & ("finite" in within.reference)
        chosen &= finite | _among(within.reference, rounded(trial.expected, trial.dtype), trial.dtype)
    for axis, count in within.first:
        chosen &= _indices(axis, trial)[0] < count
    for axis, count in within.last:
        indices, extent = _indices(axis, trial)
        chosen &= indices >= extent - count
    return chosen


def _indices(axis: str, trial: Trial) -> tuple[Array, int]:
    """Return each output's index on an axis, or in the flattened output, and how many indices there are."""
    shape, origin = frame_of(trial)
    own: Sequence[Array] = np.indices(trial.expected.shape[1:], sparse=True)
    indices = [each + start for each, start in zip(own, origin, strict=True)]
    if axis == "flat":
        offsets = (each * math.prod(shape[place + 1 :]) for place, each in enumerate(indices))
        return sum(offsets, np.zeros((), int)), math.prod(shape)
    if not -len(shape) <= int(axis) < len(shape):
        raise Inapplicable(f"the output has no axis {axis}")
    return indices[int(axis)], shape[int(axis)]


def _possible(
    within: Allowance, numerics: Numerics, params: Params, trial: Trial, got: Array, chosen: Array
) -> Iterator[Array]:
    """Yield a mask for each kind of value that the allowance permits, marking the elements that hold it."""
    if within.output:
        yield _among(within.output, got, trial.dtype)
    # A bug's error is added here, because numerics limit its size and give integers none.
    stated = within.ulps * ulp(trial.expected, trial.dtype)
    stated += within.absolute + within.of_largest * largest_reference(trial)
    stated += within.relative * np.nan_to_num(np.abs(trial.expected), posinf=0)
    numerics |= within.without("ulps", "absolute")
    if within.choices or within.relative or within.of_largest:
        yield permits(numerics, params, trial, got, stated)
    if (within.halved or within.non_finite) and isinstance(params.arithmetic(), Derived):
        raise Inapplicable("'halved' and 'non_finite' need an operator that states its arithmetic")
    if within.halved:
        halved = {**trial.inputs, within.halved: 2 * np.rint(_input(trial, within.halved) / 2)}
        yield replace(trial, expected=reference_of(params, halved), error=trial.error + stated).passes(got)
    if within.non_finite:
        yield defects.spoiled_by_neighbour(params, trial, got)


def _input(trial: Trial, name: str) -> Array:
    if name not in trial.inputs:
        raise Inapplicable(f"the operator has no input {name!r}; it has {', '.join(trial.inputs)}")
    return trial.inputs[name]


def _own_elements(mask: Array, got: Array) -> Array:
    """Broadcast an input's mask to the outputs, launch by launch."""
    aligned = mask.reshape(len(mask), *[1] * (got.ndim - mask.ndim), *mask.shape[1:])
    try:
        return np.broadcast_to(aligned, got.shape)
    except ValueError:
        raise Inapplicable("'inputs' needs an input that broadcasts to the output's shape") from None


def _among(numbers: Sequence[str], values: Array, dtype: DType) -> Array:
    """A mask of the values that are in a set of numbers, each of which is rounded to the dtype."""
    wide, found = values.astype(np.float64), np.zeros(values.shape, bool)
    for text in numbers:
        ends = text.split("..")
        if text in _CLASSES:
            found |= _CLASSES[text](wide)
        elif text.startswith("0x"):
            patterns = bits(values.astype(numpy_dtype(dtype.name)))
            found |= (int(ends[0], 16) <= patterns) & (patterns <= int(ends[-1], 16))
        else:
            limits = rounded(np.array([float(dtype.lowest if it == "lowest" else it) for it in ends]), dtype)
            inside = (limits[0] <= wide) & (wide <= limits[-1])
            found |= inside & np.signbit(wide) if len(ends) == 1 and text[0] == "-" else inside
    return found
