"""conv2d's parameters, tensors, reference and traits."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

import opmatrix

from .spellings import Count, Layout, Padding, Pair

Reals = NDArray[np.float64]


@opmatrix.operator("conv2d")
class Conv2d(opmatrix.Params):
    """NCHW data goes with OIHW weights, and NHWC with HWIO."""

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
    bias: bool = False
    relu: bool = False

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise ValueError(
                    f"{name} ({getattr(self, name)}) is not a multiple of groups ({self.groups})"
                )
        if min(self.out_size) < 1:
            kernel, size = _joined(self.kernel_extent), _joined(self.padded_size)
            raise ValueError(
                f"the output is empty: the kernel spans {kernel}, and the padded size is only {size}"
            )
        return self

    @property
    def depthwise(self) -> bool:
        return self.groups > 1 and self.groups == self.in_channels

    @property
    def kernel_extent(self) -> tuple[int, int]:
        return (self.kernel[0] - 1) * self.dilation[0] + 1, (self.kernel[1] - 1) * self.dilation[1] + 1

    @property
    def padded_size(self) -> tuple[int, int]:
        top, left, bottom, right = self.padding
        return top + self.size[0] + bottom, left + self.size[1] + right

    @property
    def out_size(self) -> tuple[int, int]:
        (height, width), (rows, columns) = self.padded_size, self.kernel_extent
        return (height - rows) // self.stride[0] + 1, (width - columns) // self.stride[1] + 1

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        tensors = {
            "data": self._tensor("NCHW", self.layout, self.batch, self.in_channels, *self.size),
            "weight": self._tensor(
                "OIHW",
                "OIHW" if self.layout == "NCHW" else "HWIO",
                self.out_channels,
                self.in_channels // self.groups,
                *self.kernel,
            ),
        }
        return tensors | ({"bias": self._tensor("C", "C", self.out_channels)} if self.bias else {})

    def output(self) -> opmatrix.Tensor:
        return self._tensor("NCHW", self.layout, self.batch, self.out_channels, *self.out_size)

    def arithmetic(self) -> opmatrix.SumOfProducts:
        terms = self.in_channels // self.groups * self.kernel[0] * self.kernel[1]
        return opmatrix.SumOfProducts(terms=terms, factors=("data", "weight"))

    def scratch(self) -> int:
        return self.batch * self.in_channels * self.padded_size[0] * self.padded_size[1]

    def reference(self, data: Reals, weight: Reals, bias: Reals | None = None) -> Reals:
        """A matrix product for each tap of the kernel, over the outputs for which it lands in the image."""
        if self.layout == "NCHW":
            data, weight = data.transpose(0, 2, 3, 1), weight.transpose(2, 3, 1, 0)
        groups, inner = self.groups, self.in_channels // self.groups
        images = np.ascontiguousarray(
            data.reshape(self.batch, *self.size, groups, inner).transpose(3, 0, 1, 2, 4)
        )
        taps = np.ascontiguousarray(weight.reshape(*self.kernel, inner, groups, -1).transpose(0, 1, 3, 2, 4))
        sums = np.zeros((groups, self.batch, *self.out_size, self.out_channels // groups))
        for row, column in np.ndindex(*self.kernel):
            (out_rows, rows), (out_columns, columns) = self._reach(0, row), self._reach(1, column)
            if (pixels := images[:, :, rows, columns]).size:
                products = pixels.reshape(groups, -1, inner) @ taps[row, column]
                sums[:, :, out_rows, out_columns] += products.reshape(*pixels.shape[:4], -1)
        out = sums.transpose(1, 2, 3, 0, 4).reshape(self.batch, *self.out_size, self.out_channels)
        if bias is not None:
            out = out + bias
        if self.relu:
            out = np.maximum(out, 0)
        return out.transpose(0, 3, 1, 2) if self.layout == "NCHW" else out

    def traits(self) -> dict[str, Hashable]:
        top, left, bottom, right = self.padding
        per_group = self.out_channels // self.groups
        depthwise = self.depthwise
        spare = [(self.padded_size[axis] - self.kernel_extent[axis]) % self.stride[axis] for axis in (0, 1)]
        return {
            "layout": self.layout,
            "batch": self.batch > 1,
            "grouping": (self.groups > 1, depthwise, depthwise and per_group > 1),
            "special case": self._special_case(),
            "square image": self.size[0] == self.size[1],
            "kernel": _by_axis(self.kernel),
            # Along an axis, a stride matters only with two outputs, and a dilation only with two taps.
            "stride": _by_axis(self.stride, self.out_size),
            "dilation": _by_axis(self.dilation, self.kernel),
            "padding": (
                (top != bottom, left != right)
                if (top, left) != (bottom, right)
                else _by_axis((top + 1, left + 1))
            ),
            "pixels left over": any(spare) if self.stride != (1, 1) else None,
            "in channels": _against_vectors(
                self.in_channels if depthwise else self.in_channels // self.groups
            ),
            "out channels": _against_vectors(self.out_channels if depthwise else per_group),
            "many channels": self.out_channels >= 64,
            "width": _against_vectors(self.out_size[1]),
            "large image": self.out_size[0] * self.out_size[1] > 1024,
            "long reduction": self.arithmetic().terms > 1024,
            "epilogue": (self.bias, self.relu),
        }

    def label(self) -> str:
        top, left, bottom, right = self.padding
        padding = _joined((top, left) if (top, left) == (bottom, right) else self.padding)
        words = {
            f"n{self.batch}": self.batch > 1,
            f"c{self.in_channels}-{self.size[0]}x{self.size[1]}": True,
            f"o{self.out_channels}-k{_joined(self.kernel)}": True,
            f"s{_joined(self.stride)}": self.stride != (1, 1),
            f"d{_joined(self.dilation)}": self.dilation != (1, 1),
            f"p{padding}": any(self.padding),
            f"g{self.groups}": self.groups > 1,
            "nhwc": self.layout == "NHWC",
            "bias": self.bias,
            "relu": self.relu,
        }
        return "-".join(word for word, shown in words.items() if shown)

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

    def _tensor(self, given: str, stored: str, *extents: int) -> opmatrix.Tensor:
        return opmatrix.Tensor(tuple(extents[given.index(axis)] for axis in stored), self.dtype, axes=stored)

    def _reach(self, axis: int, tap: int) -> tuple[slice, slice]:
        """The outputs for which this tap falls inside the image, and the pixels that it falls on."""
        stride, offset = self.stride[axis], tap * self.dilation[axis] - self.padding[axis]
        first = max(0, -(offset // stride))
        count = max(0, min(self.out_size[axis], (self.size[axis] - 1 - offset) // stride + 1) - first)
        start = first * stride + offset
        return slice(first, first + count), slice(start, start + count * stride, stride)


def _joined(numbers: tuple[int, ...]) -> str:
    return "x".join(map(str, numbers if len(set(numbers)) > 1 else numbers[:1]))


def _by_axis(pair: tuple[int, int], extents: tuple[int, int] = (2, 2)) -> str | None:
    if extents == (1, 1):
        return None
    if all(value == 1 for value, extent in zip(pair, extents, strict=True) if extent > 1):
        return "1"
    if 1 in extents:
        return "one axis"
    return "equal" if pair[0] == pair[1] else "different"


def _against_vectors(extent: int) -> str:
    """Float32 vectors have 4, 8 or 16 lanes; a tail that all three see follows at least one full vector."""
    if extent % 16 == 0:
        return "whole"
    return "tail" if extent > 16 and extent % 4 else "other"
