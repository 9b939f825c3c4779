"""Reads a primitive's scales and zero points, as in a log's `wei:3:f16:32x1` or benchdnn's `src:common:2`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from opmatrix.commands.importing import language, rows
from opmatrix.commands.importing.layer import LeftOut, Row, Shape, Tensor
from opmatrix.commands.importing.onednn.memory import Memory

_UNREADABLE = {"oscale", "precomputed-reductions"}
_COMMON = {"0", "common", "host_scalar"}


class _Entry(NamedTuple):
    """The scales or the zero points of one operand."""

    policy: str = "0"
    """A mask with a bit for each axis along which the values vary, or benchdnn's name for such a mask."""
    value: str = ""
    dtype: str = "float32"
    groups: Shape = (1, 1)

    def block(self, rank: int) -> Shape:
        """Return how many elements share a value along each of a matrix's axes. 0 means the whole axis."""
        last = 1 << rank - 1
        masks = {"per_oc": last, "per_dim_1": last, "per_ocic": -1, "per_tensor": -1, "per_dim_01": 3}
        masks |= {f"per_dim_{axis}": 1 << axis for axis in (0, 2, 3)} | dict.fromkeys(_COMMON, 0)
        if self.policy not in masks and not self.policy.isdecimal():
            raise LeftOut(rows.QUANTISED)
        mask = masks[self.policy] if self.policy in masks else int(self.policy)
        return tuple(
            size * bool(mask & bit) for size, bit in zip(self.groups, (last >> 1, last), strict=True)
        )


def _entries(attributes: Mapping[str, str], name: str) -> dict[str, _Entry]:
    found = {}
    for text in re.findall(r"(?:e\+\d|[^+])+", attributes.get(name, "").lower()):
        operand, policy, *rest = text.split(":")
        entry = _Entry(policy)
        for field in rest:
            if re.fullmatch(r"\d+x\d+", field):
                entry = entry._replace(groups=tuple(map(int, field.split("x"))))
            elif re.match(r"[-\d.]", field):
                entry = entry._replace(value=field.rstrip("*"))
            elif field != "host_scalar":
                entry = entry._replace(dtype=Memory(field).tensor(()).dtype)
        found[operand.removesuffix("0")] = entry
    return found


def with_zero_points(row: Row, attributes: Mapping[str, str]) -> Row:
    """Add the layer's zero points to the row of an operator without scales. A log omits their values."""
    if attributes.keys() & {"scales", *_UNREADABLE}:
        raise LeftOut(rows.QUANTISED)
    given = _entries(attributes, "zero-points")
    if given.keys() - {"src", "wei"} or any(each.policy not in _COMMON for each in given.values()):
        raise LeftOut(rows.QUANTISED)
    values = (given[name].value if name in given else "0" for name in ("src", "wei"))
    return rows.with_zero_points(row, *(int(each) if each else None for each in values))


def scaled_product(
    kind: str, attributes: Mapping[str, str], a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None
) -> Row:
    """Make the row of a matmul or an inner product that has scales. `b` ends in (k, n)."""
    scales, zeros = _entries(attributes, "scales"), _entries(attributes, "zero-points")
    if scales.keys() - {"src", "wei"}:
        raise LeftOut(language.FURTHER_SCALES)
    if attributes.keys() & _UNREADABLE:
        raise LeftOut(rows.QUANTISED)

    def weights_block(entry: _Entry) -> Shape:
        """Return the block that shares a scale, as (n, k). An inner product's weights have no groups."""
        return entry.block(len(b.shape))[::-1] if kind == "matmul" else (int(entry.policy not in _COMMON), 0)

    source, weights = (scales.get(name, _Entry()) for name in ("src", "wei"))
    lines, group = block = weights_block(weights)
    if "int" not in b.dtype or "int" in a.dtype:
        if zeros:
            raise LeftOut("it has both scales and zero points")
        blocks, dtypes = (source.block(len(a.shape)), block), {each.dtype for each in scales.values()}
        row = language.scaled_matmul(a, b, out, blocks, dtypes, bias)
        return row.but(len(scales) < 2 and "the row scales both operands, and the layer only one")
    if "src" in scales or zeros.keys() - {"wei"}:
        raise LeftOut(rows.QUANTISED)
    shared = lines != 1 or any(weights_block(each) != block for each in zeros.values())
    return language.weight_only_matmul(a, b, out, group, zero_points=bool(zeros)).but(
        shared and "the row has a scale, and any zero point, for each group of each row of its weights",
        weights.dtype != a.dtype and "the row's scales have its data's dtype",
        b.dtype.startswith("u") and not zeros and "the row centres its unsigned weights on their range",
        bias and rows.NO_BIAS,
    )
