"""sum and max by oneDNN's reduction."""

from functools import partial
from typing import Any

import opmatrix

from ..libraries import described
from .definition import Reduction


def reduce(algorithm: str, params: Reduction, library: Any) -> Any:
    return library.reduction(algorithm, *described(params.model_copy(update={"keepdims": True}), library))


def _shrinks(params: Reduction) -> bool:
    """oneDNN finds the axes by comparing the shapes, and refuses equal ones."""
    return params.terms > 1


for op in ("sum", "max"):
    opmatrix.library_kernel(op, "onednn", supports=_shrinks)(partial(reduce, op))
