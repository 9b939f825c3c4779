"""The elementwise operators' parameters, references and stated accuracy."""

import math
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

import opmatrix

from .. import draws
from ..labels import DTYPE_LABELS, label_of, shape_label
from ..lazy import np
from ..spellings import DERIVED, SHAPE_SCHEMA, Shape, dtype_among, dtype_schema, shape_like
from ..tensors import LIBRARY_ULPS, Reals, broadcast, length_class, long_axes, repetition

_MANY_ELEMENTS = 2**16
_LARGEST = {"float8_e4m3fn": 448.0, "float8_e5m2": 57344.0}
_E4M3_OVERFLOW = 464
"""The tie between 448 and the 480 that the dtype lacks. It rounds down, to the even one."""
_CAST_RESULTS = tuple(name for name in DTYPE_LABELS if name != "float8_e8m0fnu")
"""Libraries disagree on how to round to a power of two, so float8_e8m0fnu is only ever the source."""


class Pointwise(opmatrix.Params):
    """An operator whose output has its input's shape, and which treats every element alike."""

    shape: Shape

    allows_empty = True

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": opmatrix.Tensor(self.shape, self.dtype)}

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor(self.shape, self.dtype)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        return {"shape": draws.shape(draw)}

    def traits(self) -> dict[str, Hashable]:
        shape = self.output().shape
        size = math.prod(shape)
        return {
            "size": "split among threads" if size > _MANY_ELEMENTS else length_class(size),
            "rows": size > max(shape, default=1) or None,
            "long": long_axes(outer=shape[0], inner=shape[-1]) if len(shape) > 1 else None,
        }

    def label(self) -> str:
        return shape_label(self.shape)


class Unary(Pointwise):
    """An elementwise operator. Unless it sets `accuracy`, its result must be correctly rounded.

    float32 has enough digits that adding or multiplying in it first changes no 16-bit result.
    """

    accuracy: ClassVar[opmatrix.Elementwise] = opmatrix.Elementwise()

    def arithmetic(self) -> opmatrix.Elementwise:
        return self.accuracy


class Binary(Unary):
    """`a` has the shape `shape`, and `b` has `b_shape`. They broadcast as in NumPy."""

    b_shape: Annotated[tuple[int, ...], shape_like("shape"), SHAPE_SCHEMA] = DERIVED

    @model_validator(mode="after")
    def _possible(self) -> Self:
        broadcast(self.shape, self.b_shape)
        return self

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"a": opmatrix.Tensor(self.shape, self.dtype), "b": opmatrix.Tensor(self.b_shape, self.dtype)}

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor(broadcast(self.shape, self.b_shape), self.dtype)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        shape, b_shape = draws.broadcasting(draw, draws.shape(draw))
        return {"shape": shape, "b_shape": b_shape}

    def traits(self) -> dict[str, Hashable]:
        whole = self.output().shape
        return super().traits() | {
            "broadcast": (repetition(self.shape, whole), repetition(self.b_shape, whole)),
            # Where extents are equal, a kernel can repeat an operand along the wrong axis.
            "square": (len(whole) > 1 and len(set(whole)) == 1) or None,
        }

    def label(self) -> str:
        return label_of(super().label(), self.b_shape != self.shape and f"by{shape_label(self.b_shape)}")


@opmatrix.operator("add")
class Add(Binary):
    """`a + b`, where `a` has `shape` and `b` has `b_shape`. They broadcast as in NumPy."""

    def reference(self, a: Reals, b: Reals) -> Reals:
        return a + b


@opmatrix.operator("multiply")
class Multiply(Binary):
    """`a * b`, where `a` has `shape` and `b` has `b_shape`. They broadcast as in NumPy."""

    def reference(self, a: Reals, b: Reals) -> Reals:
        return a * b


@opmatrix.operator("maximum")
class Maximum(Binary):
    """The greater of `a` and `b`, or NaN if either is. `shape` and `b_shape` broadcast as in NumPy."""

    accuracy = opmatrix.Elementwise(signed_zero=False)

    def reference(self, a: Reals, b: Reals) -> Reals:
        return np.maximum(a, b)


@opmatrix.operator("relu")
class Relu(Unary):
    """The greater of each element and 0. A NaN stays NaN."""

    accuracy = opmatrix.Elementwise(signed_zero=False)

    def reference(self, data: Reals) -> Reals:
        return np.maximum(data, 0)


@opmatrix.operator("exp")
class Exp(Unary):
    """The exponential of each element."""

    accuracy = opmatrix.Elementwise(ulps=LIBRARY_ULPS)

    def reference(self, data: Reals) -> Reals:
        return np.exp(data)


@opmatrix.operator("log")
class Log(Unary):
    """The natural logarithm of each element."""

    accuracy = opmatrix.Elementwise(ulps=LIBRARY_ULPS)

    def reference(self, data: Reals) -> Reals:
        return np.log(data)


@opmatrix.operator("tanh")
class Tanh(Unary):
    """The hyperbolic tangent of each element."""

    accuracy = opmatrix.Elementwise(ulps=5)  # OpenCL's limit

    def reference(self, data: Reals) -> Reals:
        return np.tanh(data)


@opmatrix.operator("sigmoid")
class Sigmoid(Unary):
    """`1 / (1 + exp(-x))` of each element."""

    def arithmetic(self) -> opmatrix.Elementwise:
        # An exp's ULP may be worth two of the result's. Then come an addition, a reciprocal and a product.
        return opmatrix.Elementwise(ulps=2 * LIBRARY_ULPS + 3, error=self._underflow)

    def reference(self, data: Reals) -> Reals:
        return np.asarray(1 / (1 + np.exp(-data)))

    def _underflow(self, data: Reals) -> Reals:
        """Allow 0 in place of a subnormal where exp(-x) overflows float32, as the formula then gives."""
        return self.reference(data) * (np.exp(-data) > float(np.finfo(np.float32).max))


@opmatrix.operator("cast")
class Cast(Unary):
    """Converts from `dtype` to `to`, by the rules of ONNX's Cast.

    What overflows an 8-bit float becomes its largest number under `saturate`. Otherwise it becomes infinite,
    or NaN if the dtype has no infinity. float4_e2m1fn has neither, so it always saturates.
    """

    to: Annotated[str, dtype_among(_CAST_RESULTS), dtype_schema(_CAST_RESULTS)] = "float32"
    saturate: Annotated[bool, Field(exclude_if=lambda value: not value)] = False

    dtypes = tuple(DTYPE_LABELS)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.to == self.dtype:
            raise ValueError(f"dtype and to are both {self.to}")
        if self.saturate and not self.can_saturate:
            raise ValueError(f"saturate is only for a cast to {' or '.join(_LARGEST)}, not to {self.to}")
        return self

    @property
    def can_saturate(self) -> bool:
        return self.to in _LARGEST

    @property
    def packed(self) -> bool:
        """Whether the input or the output has two elements in each byte."""
        return "float4_e2m1fn" in {self.dtype, self.to}

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor(self.shape, self.to)

    def reference(self, data: Reals) -> Reals:
        if self.saturate:
            return np.asarray(np.clip(data, -_LARGEST[self.to], _LARGEST[self.to]))
        if self.to == "float8_e4m3fn":
            return np.where(np.abs(data) > _E4M3_OVERFLOW, np.nan, data)
        return data

    def traits(self) -> dict[str, Hashable]:
        return super().traits() | {
            "to": (self.to, "saturated") if self.saturate else self.to,
            "half byte": (self.packed and math.prod(self.shape) % 2) or None,
        }

    def label(self) -> str:
        return label_of(super().label(), self.saturate and "saturated", "to", DTYPE_LABELS[self.to], "from")
