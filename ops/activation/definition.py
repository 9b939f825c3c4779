"""The parameters and references of gelu and silu.

Both formulas give NaN at minus infinity, where the functions tend to 0. That output is left open.
"""

import math
from collections.abc import Hashable
from typing import Any, Literal

import opmatrix

from ..elementwise.definition import Pointwise
from ..labels import label_of
from ..lazy import np
from ..tensors import Reals


@opmatrix.operator("gelu")
class Gelu(Pointwise):
    """`x / 2 * (1 + erf(x / sqrt(2)))` of each element, or its approximation by tanh."""

    approximate: Literal["none", "tanh"] = "none"

    def reference(self, data: Reals) -> Any:
        if self.approximate == "tanh":
            step = np.tanh(math.sqrt(2 / math.pi) * (data + 0.044715 * data * data * data))
        else:
            step = opmatrix.erf(data * math.sqrt(0.5))
        return opmatrix.unjudged(0.5 * data * (1 + step), data == -math.inf)

    def traits(self) -> dict[str, Hashable]:
        return super().traits() | {"approximate": self.approximate}

    def label(self) -> str:
        return label_of(super().label(), self.approximate == "tanh" and "tanh")


@opmatrix.operator("silu")
class Silu(Pointwise):
    """`x / (1 + exp(-x))` of each element."""

    def reference(self, data: Reals) -> Any:
        return opmatrix.unjudged(data * (1 / (1 + np.exp(-data))), data == -math.inf)
