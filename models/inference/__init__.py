"""Running ONNX models: sessions, and what goes into and comes out of each network."""
