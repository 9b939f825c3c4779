"""The elementwise operators by oneDNN's eltwise, binary and reorder primitives."""

from functools import partial
from typing import Any

import opmatrix

from ..libraries import described, of_one_rank
from .definition import Binary, Cast, Unary

_ELTWISE = {"relu": "relu", "exp": "exp", "log": "log", "tanh": "tanh", "sigmoid": "logistic"}
_BINARY = {"add": "add", "multiply": "mul", "maximum": "max"}


def unary(algorithm: str, params: Unary, library: Any) -> Any:
    return library.eltwise(algorithm, *described(params, library))


def binary(algorithm: str, params: Binary, library: Any) -> Any:
    return library.binary(algorithm, *of_one_rank(described(params, library)))


@opmatrix.library_kernel("cast", "onednn")
def cast(params: Cast, library: Any) -> Any:
    return library.reorder(*described(params, library))


for kernel, algorithms in ((unary, _ELTWISE), (binary, _BINARY)):
    for op, algorithm in algorithms.items():
        opmatrix.library_kernel(op, "onednn")(partial(kernel, algorithm))
