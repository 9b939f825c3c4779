"""sum and max by PyTorch's `sum` and `amax`."""

from functools import partial
from typing import Any

import opmatrix

from ..libraries import VIEWS
from .definition import Reduction


def reduce(name: str, params: Reduction, data: Any, out: Any) -> None:
    import torch

    getattr(torch, name)(data, params.axis, params.keepdims, out=out)


for op, name in (("sum", "sum"), ("max", "amax")):
    opmatrix.library_kernel(op, "torch", accepts=VIEWS)(partial(reduce, name))
