"""ONNX Runtime: Swish inherits that error."""

from small_models import run

print(-16 * run("Sigmoid", [-16]))  # [-9.536743e-07], not [-1.8005626e-06]
