"""ONNX Runtime: a NaN hides other elements."""

import numpy as np
from small_models import run

print(run("MaxPool", [[[[9, np.nan, 1, 1]]]], kernel_shape=[1, 3]))  # [1. 1.], not [nan nan]
print(run("ReduceMax", [1, np.nan, 1, 1, 1, 9, 1, 1]))  # [1.], not [nan]
