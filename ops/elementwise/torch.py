"""The elementwise operators by PyTorch's functions of the same names."""

from functools import partial
from typing import Any

import opmatrix

from ..libraries import IN_PLACE_TOO, VIEWS
from .definition import Cast, Relu, Unary


def elementwise(name: str, params: Unary, *inputs: Any, out: Any) -> None:
    import torch

    getattr(torch, name)(*inputs, out=out)


for op in ("add", "multiply", "maximum", "exp", "log", "tanh", "sigmoid"):
    opmatrix.library_kernel(op, "torch", accepts=IN_PLACE_TOO)(partial(elementwise, op))


@opmatrix.library_kernel("relu", "torch", accepts=VIEWS)
def relu(params: Relu, data: Any) -> Any:
    return data.relu()


@opmatrix.library_kernel("cast", "torch", accepts=VIEWS)
def cast(params: Cast, data: Any, out: Any) -> None:
    out.copy_(data)  # `Tensor.to` does the same into a new tensor
