"""Finds the shapes of a graph's tensors with ONNX's shape inference.

Inference over a whole model stops at most shapes that the graph computes, as a transformer does for each
Reshape. So the small tensors of that arithmetic are worked out here, and inference goes on node by node.
What it finds replaces what the file states, which is stale in a model whose inputs were edited.
"""

import math
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import onnx
from onnx import helper, numpy_helper, shape_inference

from opmatrix.commands.importing.layer import Shape

_OPERATORS = """
Abs Add And Cast Ceil Concat Constant ConstantOfShape Div Equal Expand Flatten Floor Gather Greater Identity
Less Max Min Mod Mul Neg Not Or Range Reciprocal ReduceProd Reshape Slice Split Sqrt Squeeze Sub Transpose
Unsqueeze Where
"""
_SHAPE_ARITHMETIC = frozenset(_OPERATORS.split())
_MOST_ELEMENTS = 64
_LEAST_OPSETS = {"MaxPool": 22, "AveragePool": 22}
"""Before these opsets, inference counts a `ceil_mode` window that starts in the padding. Runtimes drop it."""
_LEAST_OPSETS |= {"Gelu": 20, "RMSNormalization": 23}  # they stand in for ONNX Runtime's in any opset
_BYTES = onnx.TensorProto.INT8, onnx.TensorProto.UINT8


def shape_of(described: Any) -> Shape | None:
    """Return the shape in a `TypeProto`, or `None` unless all of it is known."""
    if described is None or not described.tensor_type.HasField("shape"):
        return None
    shape = tuple(it.dim_value if it.HasField("dim_value") else -1 for it in described.tensor_type.shape.dim)
    return shape if min(shape, default=0) >= 0 else None


def _is_small(described: Any) -> bool:
    shape = shape_of(described)
    return shape is not None and math.prod(shape) <= _MOST_ELEMENTS


class Scope:
    """The types and the small constants of a graph's tensors, and of those in the graphs around it."""

    def __init__(self, graph: Any, opsets: Mapping[str, int], outer: "Scope | None" = None) -> None:
        self.opsets = opsets
        self.types: ChainMap[str, Any] = outer.types.new_child() if outer else ChainMap()
        self.constants: ChainMap[str, Any] = outer.constants.new_child() if outer else ChainMap()
        self.dequantised: set[str] = outer.dequantised if outer else set()
        for each in (*graph.output, *graph.value_info, *graph.input):
            if shape_of(self.types.get(each.name)) is None:
                self.types[each.name] = each.type
        for tensor in graph.initializer:
            self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            wanted = _is_small(self.types[tensor.name]) or tensor.data_type in _BYTES  # as zero points
            if wanted and tensor.data_location != onnx.TensorProto.EXTERNAL:
                self.constants[tensor.name] = tensor

    def advance(self, node: Any) -> None:
        """Learn what can be known of a node's outputs. Nodes must come in the graph's order."""
        if node.op_type == "DequantizeLinear":
            self.dequantised.update(node.output)
        # ONNX raises errors of many types. After any of them, the outputs just stay as they were.
        with suppress(Exception):
            for name, found in self._inferred(node).items():
                if shape_of(found) is not None or shape_of(self.types.get(name)) is None:
                    self.types[name] = found
        with suppress(Exception):
            if not node.domain and all(_is_small(self.types[name]) for name in node.output):
                self._fold(node)

    def is_impossible(self, node: Any) -> bool:
        """Whether the node is a Reshape that changes the number of elements, which inference lets pass."""
        shapes = [shape_of(self.types.get(name)) for name in (*node.input[:1], *node.output)]
        return node.op_type == "Reshape" and len({math.prod(it) for it in shapes if it is not None}) > 1

    def _inferred(self, node: Any) -> Any:
        if node.op_type == "MatMulNBits":  # ONNX Runtime's own, for which ONNX has no schema
            described = onnx.TypeProto()
            described.CopyFrom(self.types[node.input[0]])
            described.tensor_type.shape.dim[-1].dim_value = next(
                it.i for it in node.attribute if it.name == "N"
            )
            return {node.output[0]: described}
        version = max(self.opsets[node.domain], _LEAST_OPSETS.get(node.op_type, 0))
        schema = onnx.defs.get_schema(node.op_type, version, node.domain)
        types = {name: self.types[name] for name in node.input if name}
        constants = {name: self.constants[name] for name in types if name in self.constants}
        opsets = [helper.make_opsetid(*each) for each in self.opsets.items()]
        return shape_inference.infer_node_outputs(schema, node, types, constants, opset_imports=opsets)

    def _fold(self, node: Any) -> None:
        if node.op_type == "Shape" and (shape := shape_of(self.types[node.input[0]])) is not None:
            ends = {each.name: each.i for each in node.attribute}
            shape = shape[ends.get("start") : ends.get("end")]
            self.constants[node.output[0]] = helper.make_tensor(
                "", onnx.TensorProto.INT64, [len(shape)], shape
            )
        elif node.op_type in _SHAPE_ARITHMETIC:
            if any(each.t.data_location == onnx.TensorProto.EXTERNAL for each in node.attribute):
                return
            inputs = {name: numpy_helper.to_array(self.constants[name]) for name in node.input if name}
            # The file may understate an output's shape, and only inference shows that it is really small.
            if all(map(_is_small, map(self._inferred(node).get, node.output))):
                self.constants.update(_evaluated(node, inputs, self.opsets))


def _evaluated(node: Any, inputs: Mapping[str, Any], opsets: Mapping[str, int]) -> dict[str, Any]:
    if node.op_type == "Constant" and node.attribute[0].name == "value":
        return {node.output[0]: node.attribute[0].t}
    from onnx.reference import ReferenceEvaluator  # here, since it is slow to import and few models need it

    ends = ([helper.make_empty_tensor_value_info(it) for it in names] for names in (inputs, node.output))
    results = ReferenceEvaluator(helper.make_graph([node], "", *ends), opsets=dict(opsets)).run(None, inputs)
    return dict(zip(node.output, map(numpy_helper.from_array, results), strict=True))
