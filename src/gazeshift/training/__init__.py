"""Frame cache, samplers, recipes, the one loop and conversion to ONNX."""
