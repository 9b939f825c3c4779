"""The fused subgraphs as PyTorch's operators in a row. Under -compile, Inductor decides what to fuse."""

from typing import Any

import opmatrix

from ..libraries import IN_PLACE_TOO, VIEWS
from ..matmul.torch import expressible, operands
from .definition import LogExpAdd, MatmulBiasRelu


@opmatrix.library_kernel("log_exp_add", "torch", accepts=IN_PLACE_TOO)
def log_exp_add(params: LogExpAdd, a: Any, b: Any, out: Any) -> None:
    import torch

    torch.log(torch.exp(a + b), out=out)


@opmatrix.library_kernel("matmul_bias_relu", "torch", supports=expressible, accepts=VIEWS)
def matmul_bias_relu(params: MatmulBiasRelu, a: Any, b: Any, bias: Any, out: Any) -> None:
    """The bias goes into the product's own operator, since `a @ b + bias` would be rounded twice."""
    import torch

    a, b = operands(params, a, b)
    if params.dtype == "int8":
        torch._int_mm(a, b, out=out).add_(bias)
    elif batch := out.shape[:-2]:
        a, b = (each.expand(*batch, -1, -1).flatten(end_dim=-3) for each in (a, b))
        if out.is_contiguous() or len(batch) == 1:
            torch.baddbmm(bias, a, b, out=out.flatten(end_dim=-3))
        else:  # flattening would copy it
            out.copy_(torch.baddbmm(bias, a, b).view(out.shape))
    else:
        torch.addmm(bias, a, b, out=out)
    out.relu_()
