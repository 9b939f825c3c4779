"""softmax and layer_norm by PyTorch's functions of the same names."""

from typing import Any

import opmatrix

from ..libraries import VIEWS
from .definition import LayerNorm, Softmax


@opmatrix.library_kernel("softmax", "torch", accepts=VIEWS)
def softmax(params: Softmax, data: Any, out: Any) -> None:
    import torch

    torch.softmax(data, params.axis, out=out)


@opmatrix.library_kernel("layer_norm", "torch", accepts=VIEWS)
def layer_norm(params: LayerNorm, data: Any, gamma: Any, beta: Any) -> Any:
    """PyTorch normalises only the last axes, so it gets a view in which the chosen ones are last."""
    from torch.nn import functional

    last = tuple(range(-len(params.axis), 0))
    result = functional.layer_norm(data.movedim(params.axis, last), gamma.shape, gamma, beta, params.epsilon)
    return result.movedim(last, params.axis)
