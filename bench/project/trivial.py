"""An operator and kernels that cost next to nothing, so that what is left is the harness."""

from typing import Any

import numpy as np

import opmatrix


@opmatrix.operator("negate")
class Negate(opmatrix.Params):
    size: int

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": self.output()}

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor((self.size,), self.dtype)

    def arithmetic(self) -> opmatrix.Elementwise:
        return opmatrix.Elementwise(ulps=0)

    def reference(self, data: Any) -> Any:
        return -data


@opmatrix.kernel("negate", target="numpy")
def negate(params: Any, data: Any) -> Any:
    return -data


@opmatrix.kernel("relu", target="numpy")
def relu(params: Any, data: Any) -> Any:
    return np.maximum(data, 0)


@opmatrix.kernel("conv2d", target="numpy")
def conv2d(params: Any, data: Any, weight: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(data, params.kernel, axis=(2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, weight)
