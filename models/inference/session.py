"""An ONNX model on the best device that really works."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from models.catalogue import DEVICES, Device, Kind, ModelFile
from models.common.errors import GazelineError
from models.inference.contracts import ParityCheck
from models.inference.gpu import driver
from models.inference.gpu.driver import GPU_REMEDY, why_no_gpu
from models.inference.gpu.engines import Engine, FreeEngine
from models.inference.runtime import open_runtime

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
METADATA_KEY = "gazeline"


class Session:
    """`device` and `precision` are how the model really runs; `info` is its stored metadata.

    `kind` is what Gazeline must have exported it as, or None for anyone's model. `parity_check_of`
    gives the inputs that a GPU's engines are built for and checked on. Without it, a GPU runs plain
    CUDA in full precision.
    """

    def __init__(
        self,
        model: ModelFile,
        kind: Kind | None,
        device: Device = "auto",
        threads: int = 0,
        parity_check_of: Callable[["Session"], ParityCheck] | None = None,
    ) -> None:
        on_gpu = wants_gpu(device)
        self.model, self.device, self.precision = model, "cpu", "full"
        self.info: dict[str, Any] = {}
        self._engines: list[Engine] = []
        self._engine_outputs: list[str] | None = None
        self._warned = False
        graph = model.fetch().read_bytes()
        self.sha256 = hashlib.sha256(graph).hexdigest()
        try:
            self._runtime = self._open(graph, threads)
        except Exception as error:  # the runtime's errors share no narrower base
            raise GazelineError(f"Cannot load the model {model.path}: {error}") from error
        self._describe()
        if kind and self.info.get("kind") != kind:
            raise self.refusal(kind)
        if self.info.get("version", 0) > FORMAT_VERSION:
            raise GazelineError(f"{model.path} is from a newer Gazeline: upgrade to use it.")
        if on_gpu:
            self._move_to_gpu(
                graph, device, threads, parity_check_of(self) if parity_check_of else None
            )

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        """A GPU may give more rows than there are heads: see `BoundEngine`."""
        if self._engines and outputs == self._engine_outputs:
            given = dict(inputs)
            results = next(engine for engine in self._engines if engine.fits(given))(given)
            if all(np.isfinite(result).all() for result in results):
                return list(results)
            if not self._warned:
                log.warning("%s overflows on some pictures; the CPU redoes those.", self.model.name)
            self._warned = True
        return self._run_on_cpu(outputs, inputs)

    def refusal(self, kind: Kind) -> GazelineError:
        return GazelineError(
            f"{self.model.path} is not a Gazeline {kind} model. `gazeline-models train {kind}` "
            "makes one, and docs/models.md names the other kinds of file that run."
        )

    def _open(self, graph: bytes, threads: int) -> Any:
        return open_runtime(graph, threads, {"cpu": {}})

    def _describe(self) -> None:
        """Shapes hold None for a dimension that is free."""
        stored = self._runtime.get_modelmeta().custom_metadata_map
        self.info = json.loads(stored.get(METADATA_KEY, "{}"))
        inputs, outputs = self._runtime.get_inputs(), self._runtime.get_outputs()
        self.inputs, self.outputs = ([item.name for item in items] for items in (inputs, outputs))
        self.shapes = {item.name: _shape(item) for item in inputs}
        self.output_shapes = [_shape(item) for item in outputs]
        self._floats = {item.name for item in inputs if item.type == "tensor(float)"}

    def _run_on_cpu(
        self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]
    ) -> list[Any]:
        typed = {
            name: np.asarray(value, np.float32) if name in self._floats else value
            for name, value in inputs.items()
        }
        return list(self._runtime.run(outputs, typed))

    def _move_to_gpu(
        self, graph: bytes, device: Device, threads: int, parity_check: ParityCheck | None
    ) -> None:
        from models.inference.gpu.builder import Builder, brief

        try:
            if parity_check:
                builder = Builder(self.model.name, graph, threads, parity_check, self._run_on_cpu)
                (self.device, self.precision), self._engines = builder.fastest(device)
                self._engine_outputs = parity_check.outputs
            else:
                driver.load_libraries("cuda")
                runtime = open_runtime(graph, threads, {"cuda": {}, "cpu": {}})
                self.device, self._engines = "cuda", [FreeEngine(runtime, None)]
        except Exception as error:
            if device != "auto":
                raise _unavailable(device, brief(error)) from error
            log.warning("Not running %s on the GPU: %s.", self.model.name, brief(error))
        log.info("%s runs on %s in %s precision.", self.model.name, self.device, self.precision)


def wants_gpu(device: Device) -> bool:
    """Whether to try the GPU. A device that was named and cannot be had is an error."""
    if device not in DEVICES:
        raise GazelineError(f"Unknown device {device!r}: choose from {', '.join(DEVICES)}.")
    if device == "cpu":
        return False
    cause = why_no_gpu()
    if cause and device != "auto":
        raise _unavailable(device, cause)
    return not cause


def _unavailable(device: Device, cause: str) -> GazelineError:
    return GazelineError(f"Device {device} is not available: {cause}. {GPU_REMEDY}")


def _shape(item: Any) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in item.shape]
