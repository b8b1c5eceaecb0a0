"""From a user's ONNX file to a network of the core's layers, with calibrated binary points."""
