"""conv2d's parameters, tensors, reference and traits."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Self

from pydantic import model_validator

import opmatrix

from ..convolution.base import Convolution
from ..convolution.reference import convolve
from ..labels import zero_points_label
from ..lazy import np
from ..spellings import (
    Accumulator,
    Count,
    Extent,
    Layout,
    Padding,
    Pair,
    SignedZeroPoint,
    UnsignedZeroPoint,
    check_zero_points,
)
from ..tensors import BYTES, Reals, sum_dtype, weight_dtype, zero_point_traits


@opmatrix.operator("conv2d")
class Conv2d(Convolution):
    """A 2-D convolution with an optional bias and ReLU. NCHW data has OIHW weights, and NHWC has HWIO."""

    batch: Extent = 1
    in_channels: Count
    size: Pair
    out_channels: Count
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = (0, 0, 0, 0)
    groups: Count = 1
    layout: Layout = "NCHW"
    bias: bool = False
    relu: bool = False
    accumulator: Accumulator = "float32"
    data_zero_point: UnsignedZeroPoint = 0
    weight_zero_point: SignedZeroPoint = 0

    dtypes = (*opmatrix.Params.dtypes, *BYTES)
    allows_empty = True

    @model_validator(mode="after")
    def _has_a_dtype_for_its_zero_points(self) -> Self:
        check_zero_points(self.dtype, *self._zero_points)
        return self

    @property
    def _zero_points(self) -> tuple[int, int]:
        return self.data_zero_point, self.weight_zero_point

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {
            "data": self._image(self.in_channels, self.size, self.dtype),
            "weight": self._filters(weight_dtype(self.dtype)),
            **self._bias(self.bias, sum_dtype(self.dtype)),
        }

    def output(self) -> opmatrix.Tensor:
        return self._image(self.out_channels, self.out_size, sum_dtype(self.dtype))

    def arithmetic(self) -> opmatrix.SumOfProducts:
        sums = super().arithmetic()
        return replace(sums, zero_points=self._zero_points) if any(self._zero_points) else sums

    def reference(self, data: Reals, weight: Reals, bias: Reals | None = None) -> Reals:
        if any(self._zero_points):
            data, weight = data - self.data_zero_point, weight - self.weight_zero_point
        if self.layout == "NHWC":
            data, weight = data.transpose(0, 3, 1, 2), weight.transpose(3, 2, 0, 1)
        out = convolve(data, weight, self.window, self.groups)
        if bias is not None:
            out += bias[:, None, None]
        if self.relu:
            np.maximum(out, 0, out=out)
        return out.transpose(0, 2, 3, 1) if self.layout == "NHWC" else out

    def traits(self) -> dict[str, Hashable]:
        own = {
            "special case": self._special_case(),
            "many channels": self.out_channels >= 64,
            "large image": self.out_size[0] * self.out_size[1] > 1024,
            "epilogue": (self.bias, self.relu),
        }
        return self._traits(own | zero_point_traits(self.dtype, *self._zero_points))

    def label(self) -> str:
        return self._label(self.bias and "bias", self.relu and "relu", zero_points_label(*self._zero_points))

    def _special_case(self) -> str | None:
        """Name a shape for which libraries have special code. Pairs of the other traits wouldn't keep it."""
        if self.dilation != (1, 1) or (self.groups > 1 and not self.depthwise):
            return None
        cases = {
            (False, (1, 1), (1, 1)): "matrix product",
            (False, (3, 3), (1, 1)): "Winograd",
            (False, (3, 3), (2, 2)): "downsampling",
            (True, (3, 3), (1, 1)): "depthwise",
            (True, (3, 3), (2, 2)): "depthwise downsampling",
        }
        return cases.get((self.depthwise, self.kernel, self.stride))
