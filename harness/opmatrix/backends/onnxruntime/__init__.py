"""The target `onnxruntime`: ONNX Runtime, with one execution provider."""
