"""ONNX Runtime: a cast to 8 bits overflows wrongly."""

from onnx import TensorProto, helper
from small_models import run_nodes


def there_and_back(number, to):
    nodes = [helper.make_node("Cast", ["x"], ["narrow"], to=to, saturate=0)]
    nodes.append(helper.make_node("Cast", ["narrow"], ["y"], to=TensorProto.FLOAT))
    return run_nodes(nodes, [number])


print(there_and_back(480, TensorProto.FLOAT8E4M3FN))  # [448.], not [nan]
print(there_and_back(61440, TensorProto.FLOAT8E5M2))  # [nan], not [inf]
