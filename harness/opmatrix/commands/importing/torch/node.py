"""Reads the arguments and tensors of one node of an exported graph."""

from collections.abc import Mapping, Set
from typing import Any

from opmatrix.commands.importing.layer import IRREGULAR, LeftOut, Shape, Tensor
from opmatrix.commands.importing.torch.sizes import Sizes

_DTYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    10: "complex64",
    11: "complex128",
    12: "bool",
    13: "bfloat16",
    29: "float8_e4m3fn",
    30: "float8_e5m2",
    33: "float8_e8m0fnu",
}
"""The dtype for each number of the export schema's `ScalarType`, which differs from PyTorch's own enum."""
_STRIDED = 7


class Node:
    def __init__(
        self,
        fields: Mapping[str, Any],
        tensors: Mapping[str, Any],
        sizes: Sizes,
        used: Set[str],
        autocast: bool,
    ) -> None:
        self._tensors, self._sizes, self._autocast = tensors, sizes, autocast
        self._arguments = {each["name"]: each["arg"] for each in fields["inputs"]}
        self._outputs = [each["as_tensor"]["name"] for each in fields["outputs"] if "as_tensor" in each]
        self.has_further_outputs = not used.isdisjoint(self._outputs[1:])
        self.target = fields["target"].removeprefix("torch.ops.")
        """The operator's full name, such as `aten.add_.Tensor`."""
        self.namespace, _, rest = self.target.partition(".")
        self.op = rest.partition(".")[0].strip("_")
        """The operator's short name, such as `add`. Its in-place and private forms have the same one."""
        own = fields.get("name") or next(iter(self._outputs), self.op)
        # Each entry of the stack is a key, the module's path and its class.
        module = fields.get("metadata", {}).get("nn_module_stack", "").rpartition(";")[2].split(",")[1:2]
        named = any(module) and not module[0].startswith("_empty_nn_module_stack")
        self.name = f"{module[0]}: {own}" if named else str(own)

    def has(self, name: str) -> bool:
        return "as_none" not in self._arguments.get(name, {"as_none": True})

    def value(self, name: str, default: Any = None) -> Any:
        if not self.has(name):
            return default
        ((kind, value),) = self._arguments[name].items()
        if kind.startswith(("as_sym", "as_tensor")):
            raise LeftOut(f"its {name} is computed as the model runs")
        return value

    def length(self, name: str) -> int:
        (values,) = self._arguments[name].values()
        return len(values)

    def tensor(self, name: str) -> Tensor:
        """Describe an operand. A plain number is a tensor with no axes, in the output's dtype."""
        if "as_tensor" not in self._arguments[name]:
            return Tensor((), self.out.dtype)
        return self._described(self._arguments[name]["as_tensor"]["name"])

    def tensors(self, name: str) -> list[Tensor | None]:
        """Describe an operand that is a list, which may have gaps."""
        (values,) = self._arguments[name].values()
        named = (each.get("as_tensor", each) for each in values)
        return [self._described(each["name"]) if "name" in each else None for each in named]

    def optional(self, name: str) -> Tensor | None:
        return self.factor(name) if self.has(name) else None

    def factor(self, name: str) -> Tensor:
        """Describe an operand of a convolution or a matrix product, which autocast converts first."""
        return self.tensor(name)._replace(dtype=self.out.dtype) if self._autocast else self.tensor(name)

    @property
    def out(self) -> Tensor:
        return self._described(self._outputs[0])

    def _described(self, name: str) -> Tensor:
        meta = self._tensors[name]
        if meta.get("layout", _STRIDED) != _STRIDED:
            raise LeftOut("it has a sparse or opaque tensor")
        shape, strides = (tuple(map(self._sizes.value, meta[key])) for key in ("sizes", "strides"))
        return Tensor(shape, _DTYPES.get(meta["dtype"], f"dtype {meta['dtype']}"), _order(shape, strides))


def _order(shape: Shape, strides: Shape) -> Shape:
    """Find the order in which the axes are dense. An axis of extent 1 may have any stride."""

    def is_dense(order: Shape) -> bool:
        step = 1
        for axis in reversed(order):
            if shape[axis] > 1 and strides[axis] != step:
                return False
            step *= shape[axis]
        return True

    plain = tuple(range(len(shape)))
    usual = plain, (*plain[:-2], *plain[:-3:-1]), (*plain[:1], *plain[2:], *plain[1:2])
    return next(filter(is_dense, usual), IRREGULAR)
