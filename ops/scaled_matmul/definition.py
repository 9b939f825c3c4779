"""scaled_matmul's parameters, tensors, reference and traits."""

from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import DTYPE_LABELS, label_of, shape_label
from ..lazy import np
from ..quantized import Block, block_counts, blocks_class, draw_blocked, per_element, product_traits
from ..spellings import DERIVED, Count, FloatType, Scaling, dtype_among, dtype_schema

_OPERANDS = ("float8_e4m3fn", "float8_e5m2", "int8", "float4_e2m1fn")
_SCALES = ("float32", "float8_e8m0fnu", "float8_e4m3fn")
_MOST_INT8_TERMS = 2**17 - 1
"""A sum of more int8 products than this can overflow int32."""


@opmatrix.operator("scaled_matmul")
class ScaledMatmul(opmatrix.Params):
    """`(a * a_scale) @ (b * b_scale).T + bias`, where `a` is (m, k) and `b` is (n, k)."""

    # The field reads any dtype, as every operator's does, since filters for many operators name any.
    dtype: Annotated[str, *opmatrix.Params.model_fields["dtype"].metadata] = "float8_e4m3fn"
    m: Count
    k: Count
    n: Count
    b_dtype: Annotated[str, dtype_among(_OPERANDS, like="dtype"), dtype_schema(_OPERANDS)] = DERIVED
    a_scaling: Scaling = "tensor"
    b_scaling: Scaling = DERIVED
    scale_dtype: Annotated[str, dtype_among(_SCALES), dtype_schema(_SCALES)] = "float32"
    out_dtype: FloatType = "float32"
    bias: bool = False

    dtypes = _OPERANDS

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if (self.dtype == "int8") != (self.b_dtype == "int8"):
            raise ValueError("either both operands are int8 or neither is; see weight_only_matmul")
        if self.dtype == "int8" and min(self.a_block[1], self.b_block[1], self.k) > _MOST_INT8_TERMS:
            raise ValueError(f"a sum of more than {_MOST_INT8_TERMS:,} int8 products can overflow int32")
        return self

    @property
    def a_block(self) -> Block:
        """The rows and the columns of `a` that share one scale."""
        return self._block(self.a_scaling, self.m)

    @property
    def b_block(self) -> Block:
        """The rows and the columns of `b` that share one scale."""
        return self._block(self.b_scaling, self.n)

    @property
    def blocked(self) -> bool:
        """Whether either operand has scales for blocks."""
        return isinstance(self.a_scaling, tuple) or isinstance(self.b_scaling, tuple)

    @property
    def packed(self) -> bool:
        """Whether either operand has 4-bit elements."""
        return "float4_e2m1fn" in {self.dtype, self.b_dtype}

    def _block(self, scaling: str | Block, rows: int) -> Block:
        return scaling if isinstance(scaling, tuple) else (rows if scaling == "tensor" else 1, self.k)

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        a, b = (self.m, self.k), (self.n, self.k)
        # With scales of these sizes, nothing leaves float32's range, whether it is scaled early or late.
        scales = (2**-14, 2**-2) if self.dtype == "int8" else (2**-9, 2**3)
        return {
            "a": opmatrix.Tensor(a, self.dtype, axes="MK"),
            "b": opmatrix.Tensor(b, self.b_dtype, axes="NK"),
            "a_scale": opmatrix.Tensor(block_counts(a, self.a_block), self.scale_dtype, between=scales),
            "b_scale": opmatrix.Tensor(block_counts(b, self.b_block), self.scale_dtype, between=scales),
            **({"bias": opmatrix.Tensor((self.n,), self.out_dtype)} if self.bias else {}),
        }

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor((self.m, self.n), self.out_dtype, axes="MN")

    def reference(self, a: Any, b: Any, a_scale: Any, b_scale: Any, bias: Any = None) -> Any:
        # The bound of a sum of floats lets a kernel move the scales into its terms or out of them. int8
        # operands become floats for that reason alone.
        a_scale = per_element(a_scale, (self.m, self.k), self.a_block)
        b_scale = per_element(b_scale, (self.n, self.k), self.b_block)
        if self.blocked:
            product = (a * a_scale) @ (b * b_scale).T
        else:
            product = (a.astype(np.float64) @ b.astype(np.float64).T) * a_scale * b_scale.T
        return product + bias if self.bias else product

    def sample_inputs(self, random: "np.random.Generator") -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield float8_e8m0fnu scales from outside their usual range: huge against tiny ones, and a NaN."""
        if self.scale_dtype != "float8_e8m0fnu":
            return
        a, b = (2.0 ** random.integers(-3, 4, self.inputs()[it].shape) for it in ("a_scale", "b_scale"))
        for factor in (2.0**80, 2.0**-80):
            yield "far-scaled", {"a_scale": a * factor, "b_scale": b / factor}
        a[-1, -1] = b[0, 0] = np.nan
        # With zeros or mixed signs among the operands, an infinite scale would give NaN too.
        ones = {name: np.ones(self.inputs()[name].shape) for name in "ab"}
        yield "NaN", ones | {"a_scale": a, "b_scale": b}

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        m, k, n = draws.shape(draw, 3)
        if draw.chance(0.7):
            a, b = draw.choice(("tensor", "tensor"), ("row", "row"), ("tensor", "row"), ("row", "row"))
            return {"m": m, "k": k, "n": n, "a_scaling": a, "b_scaling": b}
        size = draw.choice(16, 32, 32, 128)
        scalings = {"a_scaling": [1, size], "b_scaling": [draw.choice(1, size), size]}
        return {"m": m, "k": draw_blocked(draw, size), "n": n, **scalings}

    def traits(self) -> dict[str, Hashable]:
        blocks = {"a": (self.a_scaling, self.m), "b": (self.b_scaling, self.n)}
        return product_traits(self.m, self.k, self.n) | {
            "scaling": self._scaling_label(),
            "blocks": " ".join(
                f"{name}: {blocks_class(rows, block[0]) if block[0] > 1 else 'rows'} by "
                + blocks_class(self.k, block[1])
                for name, (block, rows) in blocks.items()
                if isinstance(block, tuple)
            )
            or None,
            "b_dtype": self.b_dtype if self.b_dtype != self.dtype else None,
            "out_dtype": self.out_dtype,
            "bias": self.bias or None,
        }

    def label(self) -> str:
        return label_of(
            f"m{self.m}-k{self.k}-n{self.n}",
            self._scaling_label(),
            self.bias and "bias",
            f"to_{DTYPE_LABELS[self.out_dtype]}",
            self.b_dtype != self.dtype and f"b_{DTYPE_LABELS[self.b_dtype]}",
        )

    def _scaling_label(self) -> str:
        a, b = (it if isinstance(it, str) else shape_label(it) for it in (self.a_scaling, self.b_scaling))
        dtype = self.scale_dtype != "float32" and DTYPE_LABELS[self.scale_dtype]
        return label_of("per", a, b != a and b, dtype).replace("-", "_")
