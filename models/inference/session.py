"""An ONNX model on the best device that really works."""

import ctypes
import hashlib
import importlib.util
import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from models.catalogue import DEVICES, Backbone, Device, Kind, ModelFile, download_folder
from models.errors import GazelineError
from models.inference.runtime import onnxruntime

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
METADATA_KEY = "gazeline"
PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
GPU_REMEDY = (
    'It needs an NVIDIA GPU, a driver for CUDA 13 and `pip install ".[gpu]"`, with no '
    "`onnxruntime` package beside `onnxruntime-gpu`. Or use --device cpu."
)


class Session:
    """`device` is where the model runs, as the runtime reports it; `info` its stored metadata.

    `kind` is what Gazeline must have exported it as, or None for anyone's model.
    """

    def __init__(
        self, model: ModelFile, kind: Kind | None, device: Device = "auto", threads: int = 0
    ) -> None:
        if device not in DEVICES:
            raise GazelineError(f"Unknown device {device!r}: choose from {', '.join(DEVICES)}.")
        self.model = model
        graph = model.path.read_bytes()
        self.sha256 = hashlib.sha256(graph).hexdigest()
        for backbone in Backbone.used_by(graph):
            backbone.fetch()
        self._session = self._open(graph, threads, ["cpu"], {})
        stored = self._session.get_modelmeta().custom_metadata_map
        self.info: dict[str, Any] = json.loads(stored.get(METADATA_KEY, "{}"))
        if kind and self.info.get("kind") != kind:
            raise GazelineError(
                f"{model.path} is not a Gazeline {kind} model. "
                f"`gazeline-models train {kind}` makes one."
            )
        if self.info.get("version", 0) > FORMAT_VERSION:
            raise GazelineError(f"{model.path} is from a newer Gazeline: upgrade to use it.")
        if device != "cpu":
            self._move_to_gpu(graph, device, threads)
        self.device = _device_of(self._session)
        self.inputs = [item.name for item in self._session.get_inputs()]

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        return list(self._session.run(outputs, inputs))

    def _move_to_gpu(self, graph: bytes, device: Device, threads: int) -> None:
        if cause := why_no_gpu():
            if device == "auto":
                return
            raise GazelineError(f"Device {device} is not available: {cause}. {GPU_REMEDY}")
        for wanted in ("tensorrt", "cuda") if device == "auto" else (device,):
            options = self._tensorrt_options() if wanted == "tensorrt" else {}
            try:
                # The runtime prints its complaints to standard output, which is for results.
                with redirect_stdout(StringIO()) as output:
                    _load_gpu_libraries(wanted)
                    session = self._open(graph, threads, [wanted, "cuda", "cpu"], options)
                # A provider that cannot load gives way to the next with no error.
                if _device_of(session) == wanted:
                    self._session = session
                    return
                cause = " ".join(output.getvalue().split())[:300] or "its libraries did not load"
            except (GazelineError, OSError) as error:
                cause = str(error)
            if device != "auto":
                raise GazelineError(f"Device {device} is not available: {cause}. {GPU_REMEDY}")
            log.info("Not using %s: %s", wanted, cause)

    def _open(self, graph: bytes, threads: int, devices: list[str], first: dict[str, Any]) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or usable_cores()
        options.log_severity_level = 4
        # Idle pools spin by default, which starves the other processes on a small CPU.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(download_folder()))
        names = [PROVIDERS[name] for name in dict.fromkeys(devices)]
        settings = [first] + [{}] * (len(names) - 1)
        try:
            session = onnxruntime.InferenceSession(graph, options, names, settings)
        except Exception as error:  # the runtime's errors share no narrower base
            raise GazelineError(f"Cannot load the model {self.model.path}: {error}") from error
        session.disable_fallback()
        return session

    def _tensorrt_options(self) -> dict[str, Any]:
        """One engine covers every shape, and is cached under a key that no other model shares."""
        ranges = self.info.get("shape_ranges", {})  # least and greatest, per input that varies
        shapes = {
            f"trt_profile_{bound}_shapes": ",".join(
                f"{name}:{'x'.join(map(str, pair[index]))}" for name, pair in ranges.items()
            )
            for bound, index in (("min", 0), ("opt", 1), ("max", 1))
            if ranges
        }
        tensorrt = getattr(importlib.util.find_spec("tensorrt_libs"), "origin", None)
        installed = tensorrt and Path(tensorrt).stat().st_mtime_ns
        key = f"{self.sha256} {onnxruntime.__version__} {installed} {shapes}"
        folder = platformdirs.user_cache_path("gazeline") / "engines"
        folder /= hashlib.sha256(key.encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        return {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder), **shapes}


def usable_cores() -> int:
    """The default thread count. These networks are too small to gain from more than four."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(count, 4)


def why_no_gpu() -> str | None:
    if PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        return "this ONNX Runtime is built for the CPU alone"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    return "the NVIDIA driver finds no GPU" if driver.cuInit(0) else None


def _load_gpu_libraries(device: str) -> None:
    """Load the libraries that pip installed, which are on no search path."""
    onnxruntime.preload_dlls()
    if device == "tensorrt" and importlib.util.find_spec("tensorrt_libs"):
        importlib.import_module("tensorrt_libs")


def _device_of(session: Any) -> str:
    return next(name for name, full in PROVIDERS.items() if full == session.get_providers()[0])
