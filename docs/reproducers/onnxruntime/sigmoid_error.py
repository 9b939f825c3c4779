"""ONNX Runtime: Sigmoid has an absolute error.

The approximation is in MLAS's `logistic.cpp`.
"""

from small_models import run

print(run("Sigmoid", [-18]))  # [0.], not [1.5229979e-08]
