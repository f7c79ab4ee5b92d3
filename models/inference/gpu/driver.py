"""Asking NVIDIA's driver what there is, and loading the libraries that pip installed."""

import ctypes
import importlib.util
import sys
from contextlib import redirect_stdout
from typing import Any

from models.inference.runtime import PROVIDERS, onnxruntime

GPU_REMEDY = (
    'It needs an NVIDIA GPU, a driver for CUDA 13 and `pip install ".[gpu]"`, with no '
    "`onnxruntime` package beside `onnxruntime-gpu`. Or use --device cpu."
)
GPU_PACKAGES = ("onnx", "filelock")
WINDOWS = sys.platform == "win32"
DRIVER = "nvcuda.dll" if WINDOWS else "libcuda.so.1"
TENSORRT = "nvinfer_10.dll" if WINDOWS else "libnvinfer.so.10"
LEAST_DRIVER, LEAST_CAPABILITY = 13000, (7, 5)  # what onnxruntime-gpu is built for
MULTIPROCESSORS, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 75, 76  # of CUdevice_attribute


def why_no_gpu() -> str | None:
    if PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        return "this ONNX Runtime is built for the CPU alone"
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return "no NVIDIA driver is installed"
    if driver.cuInit(0):
        return "the NVIDIA driver finds no GPU"
    try:
        card = _card()
    except OSError as error:
        return f"the NVIDIA driver fails: {error}"
    if (version := card["driver"]) < LEAST_DRIVER:
        cuda = f"{version // 1000}.{version % 1000 // 10}"
        return f"the NVIDIA driver is for CUDA {cuda}, so update it to release 580 or later"
    if (capability := tuple(card["attributes"][:2])) < LEAST_CAPABILITY:
        has, needs = ("{}.{}".format(*pair) for pair in (capability, LEAST_CAPABILITY))
        return f"the {card['card']} has compute capability {has}, and {needs} is the least"
    return None if all(map(importlib.util.find_spec, GPU_PACKAGES)) else "the gpu extra is missing"


def load_libraries(device: str) -> dict[str, object]:
    """Returns all that an engine depends on, beside its model. Raises OSError for a lack."""
    with redirect_stdout(sys.stderr):  # its complaints are not results
        onnxruntime.preload_dlls()
    setup = _card() | {"onnxruntime": onnxruntime.__version__}
    if device == "tensorrt":
        if importlib.util.find_spec("tensorrt_libs"):
            importlib.import_module("tensorrt_libs")  # loads them; they are on no search path
        setup["tensorrt"] = ctypes.CDLL(TENSORRT).getInferLibVersion()
    return setup


def _card() -> dict[str, Any]:
    """The first GPU that this process may see, which is the one that the runtime takes."""
    driver, name = ctypes.CDLL(DRIVER), ctypes.create_string_buffer(256)

    def number(function: str, *arguments: int) -> int:
        value = ctypes.c_int()
        if status := getattr(driver, function)(ctypes.byref(value), *arguments):
            raise OSError(f"{function} gave the CUDA error {status}")
        return value.value

    card = number("cuDeviceGet", 0)
    driver.cuDeviceGetName(name, len(name), card)
    attributes = (CAPABILITY_MAJOR, CAPABILITY_MINOR, MULTIPROCESSORS)
    return {
        "card": name.value.decode(),
        "attributes": [number("cuDeviceGetAttribute", item, card) for item in attributes],
        "driver": number("cuDriverGetVersion"),
    }
