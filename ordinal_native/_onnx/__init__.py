"""The building blocks of an ONNX graph. Each kind of model assembles its own from them."""
