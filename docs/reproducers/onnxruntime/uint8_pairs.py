"""ONNX Runtime: uint8 pairs saturate.

Needs AVX2 without VNNI, as on an AMD Zen 3.
"""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

types = {"a": TensorProto.UINT8, "b": TensorProto.INT8, "y": TensorProto.INT32}
a, b, y = (helper.make_tensor_value_info(name, kind, None) for name, kind in types.items())
graph = helper.make_graph([helper.make_node("MatMulInteger", ["a", "b"], ["y"])], "reproducer", [a, b], [y])
model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
inputs = {"a": np.uint8([[255, 255]]), "b": np.int8([[127], [127]])}
print(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0].item())  # 32767, not 64770
