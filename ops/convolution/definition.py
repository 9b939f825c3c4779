"""The parameters, tensors, references and traits of conv3d, conv2d_transpose and conv2d_weight_grad."""

import math
from collections.abc import Hashable
from typing import Any

import opmatrix

from ..labels import axes_label
from ..spellings import Accumulator, Count, Layout, Margin, Padding, Pair, Triple, VolumeLayout, VolumePadding
from ..tensors import Reals, relaid
from ..window import Extents, Window, window_of
from .base import Convolution
from .reference import convolve, correlate, scatter


@opmatrix.operator("conv3d")
class Conv3d(Convolution):
    """A 3-D convolution. NCDHW data has OIDHW weights, and NDHWC has DHWIO."""

    batch: Count = 1
    in_channels: Count
    size: Triple
    out_channels: Count
    kernel: Triple
    stride: Triple = (1, 1, 1)
    dilation: Triple = (1, 1, 1)
    padding: VolumePadding = (0, 0, 0, 0, 0, 0)
    groups: Count = 1
    layout: VolumeLayout = "NCDHW"
    bias: bool = False
    accumulator: Accumulator = "float32"

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        data = self._image(self.in_channels, self.size, self.dtype)
        return {"data": data, "weight": self._filters(self.dtype), **self._bias(self.bias, self.dtype)}

    def output(self) -> opmatrix.Tensor:
        return self._image(self.out_channels, self.out_size, self.dtype)

    def reference(self, data: Reals, weight: Reals, bias: Reals | None = None) -> Reals:
        weight = relaid(weight, self._filters(self.dtype).axes, "OIDHW")
        out = convolve(relaid(data, self.layout, "NCDHW"), weight, self.window, self.groups)
        return relaid(out if bias is None else out + bias[:, None, None, None], "NCDHW", self.layout)

    def traits(self) -> dict[str, Hashable]:
        return self._traits({"bias": self.bias})

    def label(self) -> str:
        return self._label(self.bias and "bias")


@opmatrix.operator("conv2d_transpose")
class Conv2dTranspose(Convolution):
    """A transposed 2-D convolution. NCHW data has IOHW weights, and NHWC has HWOI."""

    batch: Count = 1
    in_channels: Count
    size: Pair
    out_channels: Count
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    output_padding: Margin = (0, 0)
    padding: Padding = (0, 0, 0, 0)
    groups: Count = 1
    layout: Layout = "NCHW"
    bias: bool = False
    accumulator: Accumulator = "float32"

    def _check_window(self) -> None:
        if any(self.output_padding[it] >= max(self.stride[it], self.dilation[it]) for it in (0, 1)):
            raise ValueError("output_padding must be less than the stride or the dilation, along each axis")
        if min(self.out_size) < 1:
            raise ValueError("the output is empty: the padding crops all of it")

    @property
    def out_size(self) -> Extents:
        return tuple(
            (self.size[axis] - 1) * self.stride[axis]
            + (self.kernel[axis] - 1) * self.dilation[axis]
            + (1 + self.output_padding[axis] - sum(self.padding[axis::2]))
            for axis in (0, 1)
        )

    @property
    def net_padding(self) -> Extents:
        """The padding minus the output padding. With it, `window` has exactly one position for each pixel."""
        return *self.padding[:2], *(self.padding[2 + axis] - self.output_padding[axis] for axis in (0, 1))

    @property
    def window(self) -> Window:
        """The window of the convolution that this one transposes. It slides over this one's output."""
        return window_of(self.out_size, self.kernel, self.stride, self.dilation, self.padding)

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        data = self._image(self.in_channels, self.size, self.dtype)
        return {"data": data, "weight": self._filters(self.dtype, "IO"), **self._bias(self.bias, self.dtype)}

    def output(self) -> opmatrix.Tensor:
        return self._image(self.out_channels, self.out_size, self.dtype)

    def reference(self, data: Reals, weight: Reals, bias: Reals | None = None) -> Reals:
        weight = relaid(weight, self._filters(self.dtype, "IO").axes, "IOHW")
        window = window_of(self.out_size, self.kernel, self.stride, self.dilation, self.net_padding)
        out = scatter(relaid(data, self.layout, "NCHW"), weight, window, self.groups)
        return relaid(out if bias is None else out + bias[:, None, None], "NCHW", self.layout)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        row = super().explore(draw)
        limits = map(max, row["stride"], row["dilation"])
        return row | {"output_padding": [draw.choice(0, it - 1, draw.between(0, it - 1)) for it in limits]}

    def traits(self) -> dict[str, Hashable]:
        added = self.output_padding
        # Output padding first takes back what the padding crops. Beyond that, it adds outputs with no terms.
        beyond = any(added[axis] > self.padding[2 + axis] for axis in (0, 1))
        kind = (added[0] != added[1], beyond) if any(added) else "none"
        kind = kind if pads_within_stride(self) else "within a dilation"
        return self._traits({"bias": self.bias, "output padding": kind, "overlap": self._overlap()})

    def _overlap(self) -> str:
        """Say how the windows of neighbouring pixels meet in the output."""
        steps = list(zip(self.kernel_extent, self.stride, strict=True))
        if any(extent < stride for extent, stride in steps):
            return "gaps"
        if any(extent % stride for extent, stride in steps):
            return "uneven"
        return "none" if self.kernel_extent == self.stride else "even"

    def label(self) -> str:
        added = any(self.output_padding) and f"op{axes_label(self.output_padding)}"
        return self._label(added, self.bias and "bias")


def pads_within_stride(params: Conv2dTranspose) -> bool:
    """Whether the output padding is less than the stride. Of the libraries, only PyTorch takes more."""
    return all(params.output_padding[axis] < params.stride[axis] for axis in (0, 1))


@opmatrix.operator("conv2d_weight_grad")
class Conv2dWeightGrad(Convolution):
    """The gradient of a conv2d's weights, computed from its data and the gradient of its output."""

    batch: Count = 1
    in_channels: Count
    size: Pair
    out_channels: Count
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = (0, 0, 0, 0)
    groups: Count = 1
    layout: Layout = "NCHW"
    accumulator: Accumulator = "float32"

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {
            "data": self._image(self.in_channels, self.size, self.dtype),
            "grad": self._image(self.out_channels, self.out_size, self.dtype),
        }

    def output(self) -> opmatrix.Tensor:
        return self._filters(self.dtype)

    def arithmetic(self) -> opmatrix.SumOfProducts:
        terms = self.batch * math.prod(self.out_size)
        return opmatrix.SumOfProducts(
            terms=terms, factors=("data", "grad"), accumulator=self.accumulator, padded="data"
        )

    def reference(self, data: Reals, grad: Reals) -> Reals:
        data, grad = (relaid(each, self.layout, "NCHW") for each in (data, grad))
        return relaid(correlate(data, grad, self.window, self.groups), "OIHW", self.output().axes)

    def traits(self) -> dict[str, Hashable]:
        # A kernel that adds up its images' gradients in 16 bits needs many of them to go wrong.
        return self._traits({"many images": self.batch > 256 or None})

    def label(self) -> str:
        return self._label()
