"""ONNX Runtime: Tanh loses digits near the least normal number.

In MLAS's `tanh.cpp`, the numerator is about 0.0049 times the input. It loses digits as a subnormal before
the division restores its size.
"""

from small_models import run

print(run("Tanh", [1.1754944e-38]))  # [1.1754983e-38], not [1.1754944e-38]
