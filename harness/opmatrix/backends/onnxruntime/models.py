"""Helps a kernel to write its ONNX model, and checks the model that it returns."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from opmatrix import Params, Tensor, WrongSignature
from opmatrix.toolkit import numpy_dtype

_OPSET = 22
"""The first operator set in which convolution and pooling take bfloat16."""


def element_type(dtype: str) -> int:
    """Return ONNX's number for a dtype, as `Cast` takes it."""
    return int(helper.np_dtype_to_tensor_dtype(numpy_dtype(dtype)))


class GraphBuilder:
    """Collects the nodes of one workload's model. A value in the graph is known by its name."""

    element_type = staticmethod(element_type)

    def __init__(self, params: Params) -> None:
        self._params = params
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self.inputs = list(params.inputs())
        """The names of the operator's inputs, in order."""

    def node(self, op_type: str, *inputs: str, **attributes: object) -> str:
        """Add a node, and return its output. `domain=` chooses a domain other than ONNX's own."""
        return self.results(1, op_type, *inputs, **attributes)[0]

    def results(self, count: int, op_type: str, *inputs: str, **attributes: object) -> list[str]:
        """Add a node as `node` does, and return its first `count` outputs."""
        outputs = [f"{op_type}:{len(self._nodes)}" + f":{place}" * bool(place) for place in range(count)]
        self._nodes.append(helper.make_node(op_type, inputs, outputs, **attributes))
        return outputs

    def constant(self, values: object, dtype: str = "int64") -> str:
        """Add a number or a nested list of numbers as an initializer, and return it."""
        name = f"constant:{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, numpy_dtype(dtype)), name))
        return name

    def model(self, *values: str, opset: int = _OPSET) -> onnx.ModelProto:
        """Return the model that computes these values, one for each output, from the operator's inputs."""
        if len(values) != len(tensors := self._params.named_outputs()):
            raise WrongSignature(
                f"model() got {len(values)} values, expected one for {' and '.join(tensors)}"
            )
        inputs = [_declared(name, tensor) for name, tensor in self._params.inputs().items()]
        outputs = list(map(_declared, values, tensors.values()))
        graph = helper.make_graph(self._nodes, "kernel", inputs, outputs, self._constants)
        versions = {each.domain: 1 for each in self._nodes} | {"": opset}
        imports = [helper.make_opsetid(*each) for each in versions.items()]
        version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=imports, ir_version=version)


def as_model(returned: object) -> onnx.ModelProto:
    """Convert a kernel's return value to a model, or raise `WrongSignature`."""
    if isinstance(returned, onnx.ModelProto):
        return returned
    if not isinstance(returned, bytes):
        raise WrongSignature(
            f"the kernel returned {type(returned).__name__}, not an onnx.ModelProto or bytes"
        )
    try:
        return onnx.load_from_string(returned)
    except Exception as error:
        raise WrongSignature(f"the kernel returned bytes that are no ONNX model: {error}") from None


def checked_names(model: onnx.ModelProto, params: Params) -> list[str]:
    """Return the names of the model's inputs and then its outputs, which must fit the operator's in order."""
    constants = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in constants]
    _check("input", inputs, list(params.inputs().values()))
    _check("output", model.graph.output, list(params.named_outputs().values()))
    return [each.name for each in (*inputs, *model.graph.output)]


def _check(role: str, values: Sequence[onnx.ValueInfoProto], tensors: Sequence[Tensor]) -> None:
    """Compare a model's inputs or outputs with the operator's. Symbolic and unstated shapes are accepted."""
    if len(values) != len(tensors):
        raise WrongSignature(f"the number of the model's {role}s is {len(values)}, expected {len(tensors)}")
    for value, tensor in zip(values, tensors, strict=True):
        stated, what = value.type.tensor_type, f"the model's {role} {value.name!r}"
        if stated.elem_type != element_type(tensor.dtype):
            dtype = helper.tensor_dtype_to_np_dtype(stated.elem_type) if stated.elem_type else "not stated"
            raise WrongSignature(f"the dtype of {what} is {dtype}, expected {tensor.dtype}")
        shape = tuple(it.dim_value if it.HasField("dim_value") else it.dim_param for it in stated.shape.dim)
        fits = len(shape) == len(tensor.shape) and all(
            isinstance(own, str) or own == extent for own, extent in zip(shape, tensor.shape, strict=True)
        )
        if stated.HasField("shape") and not fits:
            raise WrongSignature(f"the shape of {what} is {shape}, expected {tensor.shape}")


def _declared(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(tensor.dtype), tensor.shape)
