"""ONNX networks on an engine: import, mapping, inference and calibration."""

import os

# Unless told before it loads, onnxruntime reports each session to its maker and leaves identifying files behind.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
