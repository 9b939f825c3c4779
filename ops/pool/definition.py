"""The parameters, references and traits of max_pool2d and avg_pool2d."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import label_of, shape_label
from ..lazy import np
from ..spellings import Count, Extent, Layout, Padding, Pair
from ..tensors import Reals, against_vectors, huge_axes, laid_out, long_axes
from ..window import Window, window_of


class Pool2d(opmatrix.Params):
    batch: Extent = 1
    channels: Count
    size: Pair
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = (0, 0, 0, 0)
    layout: Layout = "NCHW"
    ceil_mode: bool = False

    allows_empty = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        window = self.window
        window.check()
        if not (window.always_inside(0) and window.always_inside(1)):
            raise ValueError("a window holds nothing but padding")
        return self

    @property
    def window(self) -> Window:
        return window_of(self.size, self.kernel, self.stride, self.dilation, self.padding, self.ceil_mode)

    @property
    def out_size(self) -> tuple[int, ...]:
        return self.window.out_size

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": laid_out("NCHW", self.layout, (self.batch, self.channels, *self.size), self.dtype)}

    def output(self) -> opmatrix.Tensor:
        return laid_out("NCHW", self.layout, (self.batch, self.channels, *self.out_size), self.dtype)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        return {"batch": draws.batch(draw), "channels": draw.extent(), **draws.window(draw)}

    def scratch(self) -> int:
        height, width = self.window.padded_size
        return self.batch * self.channels * (height + self.stride[0]) * (width + self.stride[1])

    def traits(self) -> dict[str, Hashable]:
        window = self.window
        overhangs = self.out_size != replace(window, ceil_mode=False).out_size
        innermost = self.channels if self.layout == "NHWC" else self.out_size[1]
        long = long_axes(channels=self.channels, height=self.out_size[0], width=self.out_size[1])
        return {
            "layout": self.layout,
            "batch": self.batch > 1 or None,
            **{name: value for name, value in window.traits().items() if name != "square image"},
            "ceil_mode": ("adds a window" if overhangs else "adds none") if self.ceil_mode else "off",
            "global": self.out_size == (1, 1) or None,
            "long": long and f"{long} in {self.layout}",  # each layout has its own loops
            "huge": huge_axes(planes=self.batch * self.channels, pixels=self.out_size[0] * self.out_size[1]),
            "single channel": self.channels == 1 or None,
            "innermost": against_vectors(innermost),
        }

    def label(self) -> str:
        return label_of(
            self.batch != 1 and f"n{self.batch}",
            f"c{self.channels}-{shape_label(self.size)}",
            self.window.label(),
            self.layout == "NHWC" and "nhwc",
        )

    def _folded(self, data: Reals, fold: "np.ufunc", start: float) -> Reals:
        """Reduce each window's pixels to one value with `fold`. Padding takes no part."""
        out = np.full(self.output().shape, start)
        rows = self.layout.index("H")
        images, results = (np.moveaxis(each, (rows, rows + 1), (0, 1)) for each in (data, out))
        if self.kernel == self.size and self.dilation == (1, 1) and not any(self.padding):
            # A global pooling has a tap for every pixel, and one output.
            fold.reduce(images, (0, 1), out=results[0, 0], initial=start)
            return out
        for _, outputs, pixels in self.window.taps():
            fold(results[outputs], images[pixels], out=results[outputs])
        return out


@opmatrix.operator("max_pool2d")
class MaxPool2d(Pool2d):
    """The maximum of each window of an image. Padding never wins."""

    def arithmetic(self) -> opmatrix.Selection:
        return opmatrix.Selection(terms=self.kernel[0] * self.kernel[1])

    def reference(self, data: Reals) -> Reals:
        return self._folded(data, np.maximum, -np.inf)


@opmatrix.operator("avg_pool2d")
class AvgPool2d(Pool2d):
    """The average of each window of an image.

    `count_include_pad` counts the padding in the divisor, but never what `ceil_mode` adds beyond it.
    """

    count_include_pad: bool = False

    def arithmetic(self) -> opmatrix.SumOfProducts:
        return opmatrix.SumOfProducts(terms=self.kernel[0] * self.kernel[1], factors=("data",), mean=True)

    def reference(self, data: Reals) -> Reals:
        counts = np.outer(self._counts(0), self._counts(1))
        return self._folded(data, np.add, 0.0) / (counts if self.layout == "NCHW" else counts[..., None])

    def traits(self) -> dict[str, Hashable]:
        matters = any(self.padding) or self.ceil_mode
        return super().traits() | {"count_include_pad": self.count_include_pad if matters else None}

    def label(self) -> str:
        return label_of(super().label(), self.count_include_pad and "countpad")

    def _counts(self, axis: int) -> Reals:
        starts = np.arange(self.out_size[axis]) * self.stride[axis]
        places = np.add.outer(starts, np.arange(self.kernel[axis]) * self.dilation[axis])
        first, end = self.padding[axis], self.padding[axis] + self.size[axis]
        if self.count_include_pad:
            first, end = 0, self.window.padded_size[axis]
        return np.asarray(((first <= places) & (places < end)).sum(1, dtype=np.float64))
