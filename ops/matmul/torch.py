"""matmul by PyTorch's `matmul`, or for int8 by `_int_mm`."""

from typing import Any

import opmatrix

from ..libraries import VIEWS
from .definition import Matmul


def expressible(params: Matmul) -> bool:
    """Only `_int_mm` sums int8 products in int32, and it takes no batches."""
    return params.dtype != "int8" or not (params.batch or params.b_batch)


def operands(params: Matmul, a: Any, b: Any) -> tuple[Any, Any]:
    """Return views of the stored tensors that end in the axes (m, k) and (k, n)."""
    return a.mT if params.transpose_a else a, b.mT if params.transpose_b else b


@opmatrix.library_kernel("matmul", "torch", supports=expressible, accepts=VIEWS)
def matmul(params: Matmul, a: Any, b: Any, out: Any) -> None:
    import torch

    multiply = torch._int_mm if params.dtype == "int8" else torch.matmul
    multiply(*operands(params, a, b), out=out)
