"""Runs a float32 model of a node or two on the CPU provider, for the reproducers in this folder."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper


def run(op, data, **attributes):
    return run_nodes([helper.make_node(op, ["x"], ["y"], **attributes)], data)


def run_nodes(nodes, data):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph(nodes, "reproducer", [x], [y])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.float32(data)})[0].ravel()
