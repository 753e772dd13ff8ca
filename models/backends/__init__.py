"""The ways to run a match: ONNX Runtime, plain PyTorch, and compiled PyTorch."""
