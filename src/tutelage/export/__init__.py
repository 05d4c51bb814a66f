"""ONNX files: writing, quantising and running them."""
