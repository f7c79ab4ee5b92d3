"""Importing ONNX Runtime with its telemetry off, and opening its sessions."""

import os
import sys
from collections.abc import Mapping
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime

from models.downloads import download_folder

onnxruntime.disable_telemetry_events()  # Windows has its own channel

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}


def open_runtime(
    graph: bytes,
    threads: int,
    devices: Mapping[str, dict[str, Any]],
    sizes: Mapping[str, int] | None = None,
) -> Any:
    """`devices` holds each provider's options, best first. `sizes` fixes named dimensions."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.log_severity_level = 4
    # Idle pools spin by default, which starves the other processes on a small CPU.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(download_folder()))
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    providers = [(PROVIDERS[name], settings) for name, settings in devices.items()]
    runtime = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    # A provider that cannot load gives way to the next with no error.
    if runtime.get_providers()[0] != providers[0][0]:
        raise RuntimeError("its libraries did not load")
    return runtime


def usable_cores() -> int:
    """The default thread count. These networks are too small to gain from more than four."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(count, 4)
