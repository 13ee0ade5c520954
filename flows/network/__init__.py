"""ONNX networks on an engine: import, mapping, inference and calibration."""
