"""Reads ONNX models. These modules need the onnx package, so only a worker imports them."""
