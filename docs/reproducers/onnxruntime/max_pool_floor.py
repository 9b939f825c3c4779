"""ONNX Runtime: MaxPool has a floor."""

import numpy as np
from small_models import run

print(run("MaxPool", [[[[-np.inf, -np.inf]]]], kernel_shape=[1, 2]))  # [-3.4028235e+38], not [-inf]
