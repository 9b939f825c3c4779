"""Builds a graph with the Graph API, and runs the partitions that oneDNN cuts it into."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_uint8, c_void_p
from typing import Any

import numpy as np

from opmatrix.backends.onednn.runtime import CPU, Handle, Runtime, Unimplemented, dims
from opmatrix.backends.onednn.tensor import StridedTensor
from opmatrix.toolkit import Array, numpy_dtype

# The values of dnnl_graph_types.h.
_KINDS = {"Add": 2, "BiasAdd": 8, "Exp": 26, "Log": 36, "MatMul": 39, "Multiply": 46, "ReLU": 58}
_KINDS |= {"SoftMax": 64}
_ATTRIBUTES: dict[str, tuple[int, str, Any]] = {
    "axis": (0x30, "s64", c_int64),
    "transpose_a": (0x65, "bool", c_uint8),
    "transpose_b": (0x66, "bool", c_uint8),
}
_VARIABLE, _STRIDED, _FUSION = 1, 2, 1

Op = tuple[str, Sequence[str], str, Mapping[str, int]]


class _LogicalTensor(ctypes.Structure):
    _fields_ = (
        ("id", c_size_t),
        ("ndims", c_int),
        ("dims", c_int64 * 12),
        ("data_type", c_int),
        ("property", c_int),
        ("layout_type", c_int),
        ("strides", c_int64 * 12),
    )


class _Partition:
    def __init__(self, runtime: Runtime, partition: Handle, logical: Sequence[_LogicalTensor]) -> None:
        self._runtime = runtime
        supported = c_uint8()
        runtime.call("graph_partition_is_supported", partition, byref(supported))
        if not supported.value:
            raise Unimplemented
        self.ops = sorted(_listed(runtime, partition, "graph_partition_get", "op_num", "ops", c_size_t))
        self._ports = [
            [
                port.id
                for port in _listed(
                    runtime, partition, "graph_partition_get", f"{side}_num", side, _LogicalTensor
                )
            ]
            for side in ("input_ports", "output_ports")
        ]
        self._compiled = runtime.create(
            "graph_compiled_partition", "graph_compiled_partition_create", partition
        )
        ports = self._counted(POINTER(_LogicalTensor), [ctypes.pointer(each) for each in logical])
        runtime.call("graph_partition_compile", partition, self._compiled, *ports, runtime.engine)

    def run(self, tensors: Sequence[Handle]) -> None:
        ports = self._counted(c_void_p, [tensor.address for tensor in tensors])
        self._runtime.call("graph_compiled_partition_execute", self._compiled, self._runtime.stream, *ports)

    def _counted(self, element: Any, by_id: Sequence[object]) -> list[object]:
        """Return the C arguments for the ports: the inputs' count and array, then those of the outputs."""
        arrays = [(element * len(ids))(*(by_id[each] for each in ids)) for ids in self._ports]
        return [part for array in arrays for part in (c_size_t(len(array)), array)]


class Graph:
    """A compiled graph. Call it with an array for each of `arguments`. It allocates the other tensors."""

    def __init__(
        self,
        runtime: Runtime,
        tensors: Mapping[str, StridedTensor],
        ops: Sequence[Op],
        arguments: Sequence[str],
    ) -> None:
        self._runtime, self._arguments = runtime, arguments
        self._logical = {name: _logical(number, tensors[name]) for number, name in enumerate(tensors)}
        self._between = {
            name: np.empty(tensor.shape, numpy_dtype(tensor.dtype))
            for name, tensor in tensors.items()
            if name not in arguments
        }
        graph = runtime.create("graph_graph", "graph_graph_create", CPU)
        for number, op in enumerate(ops):
            runtime.call("graph_add_op", graph, self._op(number, op))
        runtime.call("graph_graph_finalize", graph)
        runtime.call("graph_graph_filter", graph, _FUSION)
        partitions = _partitions(runtime, graph)
        self._partitions = [_Partition(runtime, each, [*self._logical.values()]) for each in partitions]
        names = ("+".join(ops[number][0] for number in each.ops) for each in self._partitions)
        self.implementation = f"graph: {', '.join(names)}"

    def __call__(self, *arrays: Array) -> None:
        runtime, memory = self._runtime, self._between | dict(zip(self._arguments, arrays, strict=True))
        tensors = [
            runtime.create(
                "graph_tensor",
                "graph_tensor_create",
                byref(logical),
                runtime.engine,
                c_void_p(memory[name].ctypes.data),
            )
            for name, logical in self._logical.items()
        ]
        for partition in self._partitions:
            partition.run(tensors)
        runtime.wait()

    def _op(self, number: int, op: Op) -> Handle:
        runtime, (kind, inputs, output, attributes) = self._runtime, op
        made = runtime.create("graph_op", "graph_op_create", c_size_t(number), _KINDS[kind], kind.encode())
        for name in inputs:
            runtime.call("graph_op_add_input", made, byref(self._logical[name]))
        runtime.call("graph_op_add_output", made, byref(self._logical[output]))
        for name, value in attributes.items():
            key, spelling, element = _ATTRIBUTES[name]
            # A length of 0 tells oneDNN that a number is a scalar, not a list of one.
            length = c_size_t(spelling == "bool")  # oneDNN refuses a length of 0 for a bool
            runtime.call(f"graph_op_set_attr_{spelling}", made, key, byref(element(value)), length)
        return made


def _logical(number: int, tensor: StridedTensor) -> _LogicalTensor:
    shape, strides = dims(tensor.shape), dims(tensor.strides)
    return _LogicalTensor(number, len(tensor.shape), shape, tensor.data_type, _VARIABLE, _STRIDED, strides)


def _partitions(runtime: Runtime, graph: Handle) -> list[Handle]:
    """Return a graph's partitions, in an order in which they can run."""
    addresses = _listed(runtime, graph, "graph_graph_get", "partition_num", "partitions", c_void_p)
    return [runtime.own("graph_partition", address) for address in addresses]


def _listed(runtime: Runtime, owner: Handle, prefix: str, count: str, items: str, element: Any) -> list[Any]:
    """Read a list from oneDNN, which gives the length by one function and the items by another."""
    length = c_size_t()
    runtime.call(f"{prefix}_{count}", owner, byref(length))
    array = (element * length.value)()
    runtime.call(f"{prefix}_{items}", owner, length, array)
    return list(array)
