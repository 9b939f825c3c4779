"""ONNX Runtime: a maximum drops NaN."""

import numpy as np
from small_models import run

print(run("ReduceMax", [9, np.nan, 1]))  # [9.], not [nan]
print(run("MaxPool", [[[[9, np.nan, 1]]]], kernel_shape=[1, 3]))  # [9.], not [nan]
