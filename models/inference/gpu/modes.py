"""The ways to run on a GPU, fastest first, and the runtime's options for each."""

from typing import Any, NamedTuple

from models.inference.contracts import Ranges
from models.inference.gpu.cache import Slot


class Mode(NamedTuple):
    device: str
    precision: str

    def __str__(self) -> str:
        return f"{self.device} in {self.precision} precision"


MODES = (Mode("tensorrt", "half"), Mode("tensorrt", "full"), Mode("cuda", "full"))


def provider_options(
    mode: Mode, slot: Slot, ranges: Ranges, replay: bool
) -> dict[str, dict[str, Any]]:
    """CUDA and the CPU follow TensorRT, to take any operator that it lacks."""
    # By default cuDNN tries every algorithm for each new shape, which would stall that frame.
    cuda: dict[str, Any] = {"cudnn_conv_algo_search": "HEURISTIC"} if ranges else {}
    if mode.device == "cuda":
        return {"cuda": cuda | {"enable_cuda_graph": int(replay)}, "cpu": {}}
    tensorrt = {
        "trt_fp16_enable": mode.precision == "half",
        "trt_layer_norm_fp32_fallback": mode.precision == "half",
        "trt_cuda_graph_enable": replay,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(slot.folder),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(slot.timings),
    }
    for index, bound in enumerate(("min", "opt", "max") if ranges else ()):
        tensorrt[f"trt_profile_{bound}_shapes"] = ",".join(
            f"{name}:{'x'.join(map(str, shapes[index]))}" for name, shapes in ranges.items()
        )
    return {"tensorrt": tensorrt, "cuda": cuda, "cpu": {}}
