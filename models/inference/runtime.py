"""Importing ONNX Runtime with its telemetry off. Every module gets it from here."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime

onnxruntime.disable_telemetry_events()  # Windows has its own channel

__all__ = ["onnxruntime"]
