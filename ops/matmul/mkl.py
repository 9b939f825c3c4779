"""matmul in MKL: a GEMM for each matrix of the batch, on the operands where they lie."""

from typing import Any

import opmatrix

from ..lazy import np
from ..libraries import Array, Launch, float32_sums, floats_only
from .definition import Matmul


@opmatrix.library_kernel("matmul", "mkl", supports=floats_only, accepts={"strided", "unaligned"})
def matmul(params: Matmul, library: Any) -> Launch:
    multiply = library.gemm(params.dtype)

    def launch(a: Array, b: Array, output: Array) -> None:
        batch = output.shape[:-2]
        a = np.broadcast_to(a.mT if params.transpose_a else a, (*batch, params.m, params.k))
        b = np.broadcast_to(b.mT if params.transpose_b else b, (*batch, params.k, params.n))
        with float32_sums(output) as sums:
            for index in np.ndindex(batch):
                multiply(a[index], b[index], sums[index])

    return launch
