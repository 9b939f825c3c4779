"""softmax and layer_norm by oneDNN's primitives."""

from math import prod
from typing import Any

import opmatrix

from ..libraries import DENSE, IN_PLACE_TOO
from .definition import LayerNorm, Softmax


@opmatrix.library_kernel("softmax", "onednn", accepts=IN_PLACE_TOO)
def softmax(params: Softmax, library: Any) -> Any:
    return library.softmax(params.axis, *library.tensors)


def _along_one_run(params: LayerNorm) -> bool:
    """oneDNN normalises one axis, and only neighbouring axes can be taken as one."""
    return params.axis == tuple(range(params.axis[0], params.axis[-1] + 1))


@opmatrix.library_kernel("layer_norm", "onednn", supports=_along_one_run, accepts=DENSE | {"in_place"})
def layer_norm(params: LayerNorm, library: Any) -> Any:
    shape, first, end = params.shape, params.axis[0], params.axis[-1] + 1
    outer, length, inner = prod(shape[:first]), prod(shape[first:end]), prod(shape[end:])
    data = library.tensor((outer, length), params.dtype)
    if inner > 1:
        data = library.tensor((outer, length, inner), params.dtype).transpose(0, 2, 1)
    row = library.tensor((length,), params.dtype)
    return library.layer_normalization(params.epsilon, data, row, row, data)
