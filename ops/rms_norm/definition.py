"""rms_norm's tensors and reference. It has layer_norm's parameters and traits."""

from typing import Any

import opmatrix

from ..lazy import np
from ..normalize.definition import AlongAxes
from ..tensors import Reals


@opmatrix.operator("rms_norm")
class RmsNorm(AlongAxes):
    """`data / sqrt(mean(data**2) + epsilon) * gamma`. `gamma` has the extents of the axes in `axis`."""

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        row = tuple(self.shape[axis] for axis in self.axis)
        return {"data": self.output(), "gamma": opmatrix.Tensor(row, self.dtype)}

    def reference(self, data: Reals, gamma: Reals) -> Any:
        root = np.sqrt(np.square(data).mean(self.axis, keepdims=True) + self.epsilon)
        # Llama's own code and ONNX's definition both return to the dtype before they apply gamma.
        return opmatrix.roundable(data * (1 / root), self.dtype) * self._along_rows(gamma)
