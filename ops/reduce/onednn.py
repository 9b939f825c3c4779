"""sum and max by oneDNN's reduction."""

from dataclasses import replace
from functools import partial
from typing import Any

import opmatrix

from ..libraries import VIEWS
from .definition import Reduction


def reduce(algorithm: str, params: Reduction, library: Any) -> Any:
    data, output = library.tensors
    if not params.keepdims:  # oneDNN's output keeps the reduced axes
        kept = iter(output.strides)
        strides = tuple(1 if axis in params.axis else next(kept) for axis in range(len(params.shape)))
        shape = tuple(1 if axis in params.axis else extent for axis, extent in enumerate(params.shape))
        output = replace(output, shape=shape, strides=strides)
    return library.reduction(algorithm, data, output)


def _shrinks(params: Reduction) -> bool:
    """oneDNN finds the axes by comparing the shapes, and refuses equal ones."""
    return params.terms != 1


for op in ("sum", "max"):
    opmatrix.library_kernel(op, "onednn", supports=_shrinks, accepts=VIEWS)(partial(reduce, op))
