"""Makes the rows of the language-model operators from a source's tensors, as `rows` does for the others."""

import math
from collections.abc import Sequence, Set

from opmatrix.commands.importing import rows
from opmatrix.commands.importing.layer import LeftOut, Row, Shape, Tensor, no_operator

FURTHER_SCALES = "it scales its output, or has two levels of scales"
OTHER_SWISH = "a swish whose alpha isn't 1"
_WEIGHTS = "the row's weights are stored as (n, k), and the layer's otherwise"


def attention(
    q: Tensor, k: Tensor, v: Tensor, out: Tensor, mask: Tensor | None, scale: float | None, start: int | None
) -> Row:
    """Make an attention row from tensors of the shape (batch, heads, positions, dim).

    `start` is the key at which a causal layer's first query stands. It is `None` if the layer isn't causal.
    """
    (batch, heads, queries, head_dim), (_, kv_heads, keys, value_dim) = q.shape, v.shape
    if k.shape != (batch, kv_heads, keys, head_dim) or v.shape[0] != batch:
        raise LeftOut("its operands' shapes don't agree, or are broadcast")
    if not q.dtype == k.dtype == v.dtype:
        raise LeftOut("its operands' dtypes differ")
    if start not in {None, keys - queries}:
        raise no_operator("causal attention whose last query isn't at its last key")
    params = {"dtype": q.dtype, "batch": batch, "heads": heads, "kv_heads": kv_heads, "queries": queries}
    params |= {"keys": keys, "head_dim": head_dim, "value_dim": value_dim, "causal": start is not None}
    usual = scale is None or math.isclose(scale, head_dim**-0.5, rel_tol=1e-6)
    return Row("attention", params | {"mask": bool(mask)} | ({} if usual else {"scale": scale}), out).but(
        not all(each.is_stored() for each in (q, k, v, out)) and rows.LAYOUT,
        mask and mask.dtype != "bool" and "the row's mask is boolean, and the layer's is added to its scores",
        mask and math.prod(mask.shape) < batch * heads * queries * keys and "the layer's mask is broadcast",
    )


def gather(data: Tensor, indices: Tensor, out: Tensor, axis: int) -> Row:
    return rows.simple("gather", data, out, index_shape=indices.shape, axis=axis, index_dtype=indices.dtype)


def top_k(data: Tensor, values: Tensor, axis: int, largest: object, ordered: object) -> Row:
    if not largest:
        raise no_operator("the k least elements")
    row = rows.simple("top_k", data, values, axis=axis, k=values.shape[axis])
    return row.but(not ordered and "the row's results are sorted, and the layer's need not be")


def scaled_matmul(
    a: Tensor, b: Tensor, out: Tensor, blocks: Sequence[Shape], scale_dtypes: Set[str], bias: Tensor | None
) -> Row:
    """Make a scaled_matmul row. The last two axes of `b` are (k, n).

    `blocks` gives, for each operand, how many elements share a scale along m or n, and along k. An extent of
    0 means the whole axis.
    """
    if len(scale_dtypes) > 1:
        raise LeftOut("its scales' dtypes differ")
    row = _product("scaled_matmul", a, b, out)
    m, n = row.output.shape
    scalings = (_scaling(block, lines, a.shape[-1]) for block, lines in zip(blocks, (m, n), strict=True))
    if bias and math.prod(bias.shape) == bias.shape[-1] == n:
        row = row.having(bias=True).but(rows.bias_dtype(bias, out))
    elif bias:
        row = row.but(rows.NO_BIAS)
    row = row.having(**dict(zip(("a_scaling", "b_scaling"), scalings, strict=True)))
    return row.having(b_dtype=b.dtype, scale_dtype=min(scale_dtypes), out_dtype=out.dtype)


def _scaling(block: Shape, lines: int, k: int) -> str | Shape:
    height, width = block[0] or lines, block[1] or k
    if width >= k and height in {1, lines}:
        return "row" if block[0] == 1 else "tensor"
    return height, width


def weight_only_matmul(a: Tensor, weight: Tensor, out: Tensor, group: int, **flags: bool) -> Row:
    """Make a weight_only_matmul row. `weight` ends in the axes (k, n), and a `group` of 0 means all of k."""
    row = _product("weight_only_matmul", a, weight, out)
    return row.having(weight_dtype=weight.dtype, group=group, **flags)


def _product(op: str, a: Tensor, b: Tensor, out: Tensor) -> Row:
    """Make the row of a quantised product. Those operators have no batch, so `a`'s batch is merged into m."""
    *b_batch, k, n = b.shape
    if math.prod(b_batch) > 1:
        raise no_operator("a quantised product with a batch of weights")
    if a.shape[-1] != k:
        raise LeftOut("its operands' shapes don't agree")
    params = {"dtype": a.dtype, "m": math.prod(a.shape[:-1]), "k": k, "n": n}
    return Row(op, params, Tensor((math.prod(out.shape[:-1]), out.shape[-1]), out.dtype)).but(
        not (a.is_stored() and out.is_stored()) and rows.LAYOUT,
        b.order is not None and not rows.transposed(b).is_stored() and _WEIGHTS,
    )
