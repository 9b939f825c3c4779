"""What all convolutions share: their channels and groups, their layouts, their traits and their labels."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import accumulator_label, label_of, shape_label
from ..spellings import check_accumulator
from ..tensors import against_vectors, huge_axes, laid_out, long_axes
from ..window import Extents, Window, window_of


class Convolution(opmatrix.Params):
    """The base class of convolutions. Each declares the fields itself, since their types and order differ."""

    if TYPE_CHECKING:
        batch: int
        in_channels: int
        size: Extents
        out_channels: int
        kernel: Extents
        stride: Extents
        dilation: Extents
        padding: Extents
        groups: int
        layout: str
        accumulator: str

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise ValueError(
                    f"{name} ({getattr(self, name)}) is not a multiple of groups ({self.groups})"
                )
        check_accumulator(self.accumulator, self.dtype)
        self._check_window()
        return self

    def _check_window(self) -> None:
        self.window.check()

    @property
    def window(self) -> Window:
        return window_of(self.size, self.kernel, self.stride, self.dilation, self.padding)

    @property
    def kernel_extent(self) -> Extents:
        return self.window.kernel_extent

    @property
    def padded_size(self) -> Extents:
        return self.window.padded_size

    @property
    def out_size(self) -> Extents:
        return self.window.out_size

    @property
    def depthwise(self) -> bool:
        return self.groups > 1 and self.groups == self.in_channels

    @property
    def _spatial(self) -> str:
        return "DHW"[-len(self.size) :]

    def _image(self, channels: int, size: Extents, dtype: str) -> opmatrix.Tensor:
        return laid_out(f"NC{self._spatial}", self.layout, (self.batch, channels, *size), dtype)

    def _filters(self, dtype: str, order: str = "OI") -> opmatrix.Tensor:
        """Describe the weights. `order` is "OI" or "IO", and its second axis holds one group's channels."""
        whole, part = ({"O": self.out_channels, "I": self.in_channels}[axis] for axis in order)
        stored = self._spatial + order[::-1] if self.layout.endswith("C") else order + self._spatial
        return laid_out(order + self._spatial, stored, (whole, part // self.groups, *self.kernel), dtype)

    def _bias(self, present: bool, dtype: str) -> dict[str, opmatrix.Tensor]:
        return {"bias": opmatrix.Tensor((self.out_channels,), dtype, axes="C")} if present else {}

    def arithmetic(self) -> opmatrix.SumOfProducts:
        terms = self.in_channels // self.groups * math.prod(self.kernel)
        return opmatrix.SumOfProducts(
            terms=terms, factors=("data", "weight"), accumulator=self.accumulator, padded="data"
        )

    def scratch(self) -> int:
        return self.batch * self.in_channels * math.prod(self.padded_size)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        batch = draws.batch(draw)
        groups = draw.choice(1, 1, 1, 1, 2, 3, draw.extent(), draw.extent())
        groups = groups if batch * groups <= draws.MOST_PROBLEMS else 1
        inputs, outputs = draw.extent(), draw.extent()
        if groups > 1 and draw.chance(0.5):
            inputs, outputs = 1, draw.choice(1, 1, 2, 3)  # depthwise
        channels = {"in_channels": groups * inputs, "out_channels": groups * outputs, "groups": groups}
        rank = len(cls.model_fields["stride"].default)
        return {"batch": batch, **channels, **draws.window(draw, rank)}

    def _traits(self, own: Mapping[str, Hashable]) -> dict[str, Hashable]:
        per_group, depthwise = self.out_channels // self.groups, self.depthwise
        names = ("depth", "height", "width")[-len(self.size) :]
        return {
            "layout": self.layout,
            "batch": self.batch > 1,
            "grouping": (self.groups > 1, depthwise, depthwise and per_group > 1),
            **self.window.traits(),
            "in channels": against_vectors(
                self.in_channels if depthwise else self.in_channels // self.groups
            ),
            "out channels": against_vectors(self.out_channels if depthwise else per_group),
            "single channel": {(True, False): "in", (False, True): "out", (True, True): "both"}.get(
                (self.in_channels == 1, self.out_channels == 1)
            ),
            "width": against_vectors(self.out_size[-1]),
            "long": long_axes(channels=self.out_channels, **dict(zip(names, self.out_size, strict=True))),
            "huge": huge_axes(channels=self.out_channels, pixels=math.prod(self.out_size)),
            "large batch": self.batch > 16 or None,
            "long reduction": self.arithmetic().terms > 1024,
            **own,
            "accumulator": accumulator_label(self.accumulator) or None,
        }

    def _label(self, *own: object) -> str:
        return label_of(
            self.batch != 1 and f"n{self.batch}",
            f"c{self.in_channels}-{shape_label(self.size)}-o{self.out_channels}",
            self.window.label(),
            self.groups > 1 and f"g{self.groups}",
            self.layout.endswith("C") and self.layout.lower(),
            *own,
            accumulator_label(self.accumulator),
        )
