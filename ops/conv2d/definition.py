"""conv2d's parameters, tensors, reference and traits."""

from collections.abc import Hashable
from typing import Any, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import accumulator_label, label_of, shape_label
from ..lazy import np
from ..spellings import Accumulator, Count, Extent, Layout, Padding, Pair, check_accumulator
from ..tensors import Reals, against_vectors, huge_axes, laid_out, long_axes, sum_dtype
from ..window import Window, window_of
from .reference import convolve


@opmatrix.operator("conv2d")
class Conv2d(opmatrix.Params):
    """NCHW data goes with OIHW weights, and NHWC with HWIO."""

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

    dtypes = (*opmatrix.Params.dtypes, "int8")
    allows_empty = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise ValueError(
                    f"{name} ({getattr(self, name)}) is not a multiple of groups ({self.groups})"
                )
        check_accumulator(self.accumulator, self.dtype)
        self.window.check()
        return self

    @property
    def window(self) -> Window:
        return window_of(self.size, self.kernel, self.stride, self.dilation, self.padding)

    @property
    def kernel_extent(self) -> tuple[int, int]:
        return self.window.kernel_extent

    @property
    def padded_size(self) -> tuple[int, int]:
        return self.window.padded_size

    @property
    def out_size(self) -> tuple[int, int]:
        return self.window.out_size

    @property
    def depthwise(self) -> bool:
        return self.groups > 1 and self.groups == self.in_channels

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        extents = self.out_channels, self.in_channels // self.groups, *self.kernel
        tensors = {
            "data": laid_out("NCHW", self.layout, (self.batch, self.in_channels, *self.size), self.dtype),
            "weight": laid_out("OIHW", "OIHW" if self.layout == "NCHW" else "HWIO", extents, self.dtype),
        }
        if self.bias:
            tensors["bias"] = opmatrix.Tensor((self.out_channels,), sum_dtype(self.dtype), axes="C")
        return tensors

    def output(self) -> opmatrix.Tensor:
        return laid_out(
            "NCHW", self.layout, (self.batch, self.out_channels, *self.out_size), sum_dtype(self.dtype)
        )

    def arithmetic(self) -> opmatrix.SumOfProducts:
        terms = self.in_channels // self.groups * self.kernel[0] * self.kernel[1]
        return opmatrix.SumOfProducts(
            terms=terms, factors=("data", "weight"), accumulator=self.accumulator, padded="data"
        )

    def scratch(self) -> int:
        return self.batch * self.in_channels * self.padded_size[0] * self.padded_size[1]

    def reference(self, data: Reals, weight: Reals, bias: Reals | None = None) -> Reals:
        if self.layout == "NHWC":
            data, weight = data.transpose(0, 3, 1, 2), weight.transpose(3, 2, 0, 1)
        out = convolve(data, weight, self.window, self.groups)
        if bias is not None:
            out += bias[:, None, None]
        if self.relu:
            np.maximum(out, 0, out=out)
        return out.transpose(0, 2, 3, 1) if self.layout == "NHWC" else out

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        batch = draws.batch(draw)
        groups = draw.choice(1, 1, 1, 1, 2, 3, draw.extent(), draw.extent())
        groups = groups if batch * groups <= draws.MOST_PROBLEMS else 1
        inputs, outputs = draw.extent(), draw.extent()
        if groups > 1 and draw.chance(0.5):
            inputs, outputs = 1, draw.choice(1, 1, 2, 3)  # depthwise
        channels = {"in_channels": groups * inputs, "out_channels": groups * outputs, "groups": groups}
        return {"batch": batch, **channels, **draws.window(draw)}

    def traits(self) -> dict[str, Hashable]:
        per_group = self.out_channels // self.groups
        depthwise = self.depthwise
        return {
            "layout": self.layout,
            "batch": self.batch > 1,
            "grouping": (self.groups > 1, depthwise, depthwise and per_group > 1),
            "special case": self._special_case(),
            **self.window.traits(),
            "in channels": against_vectors(
                self.in_channels if depthwise else self.in_channels // self.groups
            ),
            "out channels": against_vectors(self.out_channels if depthwise else per_group),
            "single channel": {(True, False): "in", (False, True): "out", (True, True): "both"}.get(
                (self.in_channels == 1, self.out_channels == 1)
            ),
            "many channels": self.out_channels >= 64,
            "width": against_vectors(self.out_size[1]),
            "large image": self.out_size[0] * self.out_size[1] > 1024,
            "long": long_axes(channels=self.out_channels, height=self.out_size[0], width=self.out_size[1]),
            "huge": huge_axes(channels=self.out_channels, pixels=self.out_size[0] * self.out_size[1]),
            "large batch": self.batch > 16 or None,
            "long reduction": self.arithmetic().terms > 1024,
            "epilogue": (self.bias, self.relu),
            "accumulator": accumulator_label(self.accumulator) or None,
        }

    def label(self) -> str:
        return label_of(
            self.batch != 1 and f"n{self.batch}",
            f"c{self.in_channels}-{shape_label(self.size)}-o{self.out_channels}",
            self.window.label(),
            self.groups > 1 and f"g{self.groups}",
            self.layout == "NHWC" and "nhwc",
            self.bias and "bias",
            self.relu and "relu",
            accumulator_label(self.accumulator),
        )

    def _special_case(self) -> str | None:
        """The shapes for which libraries keep code of their own. Pairs of other traits wouldn't keep them."""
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
