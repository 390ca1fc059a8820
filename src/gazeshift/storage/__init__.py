"""Model and profile files, and ONNX Runtime."""
