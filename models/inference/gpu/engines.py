"""Sessions that are ready for given shapes, so that nothing is built while frames wait."""

import threading
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from models.inference.contracts import Inputs, Results
from models.inference.runtime import onnxruntime

MEMORY = "cuda"
Layout = dict[str, tuple[Sequence[int], str]]  # each output's shape and type


class Engine(Protocol):
    def fits(self, inputs: Inputs) -> bool: ...

    def __call__(self, inputs: Inputs) -> Results: ...


class FreeEngine:
    """For inputs whose shape varies. The runtime copies them to the device."""

    def __init__(self, runtime: Any, outputs: Sequence[str] | None) -> None:
        self._runtime, self._outputs = runtime, outputs

    def fits(self, inputs: Inputs) -> bool:
        return True

    def __call__(self, inputs: Inputs) -> Results:
        return list(self._runtime.run(self._outputs, inputs))


class BoundEngine:
    """For one shape. Its buffers never move on the device, as a CUDA graph requires.

    Inputs with fewer heads are filled up from `example`, and the caller drops the surplus results.
    """

    def __init__(self, runtime: Any, example: Inputs, layout: Layout) -> None:
        self._runtime, self._example = runtime, example
        self._binding, self._lock = runtime.io_binding(), threading.Lock()
        self._inputs = {name: _buffer(value.shape, value.dtype) for name, value in example.items()}
        self._outputs = {name: _buffer(*form) for name, form in layout.items()}
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in self._outputs.items():
            self._binding.bind_ortvalue_output(name, buffer)

    def fits(self, inputs: Inputs) -> bool:
        return all(value.size <= self._example[name].size for name, value in inputs.items())

    def __call__(self, inputs: Inputs) -> Results:
        with self._lock:
            for name, value in inputs.items():
                self._inputs[name].update_inplace(_filled(value, self._example[name]))
            self._runtime.run_with_iobinding(self._binding)
            return [np.array(result) for result in self._binding.copy_outputs_to_cpu()]


def _buffer(shape: Sequence[int], kind: np.dtype | str) -> Any:
    return onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, np.dtype(kind).type, MEMORY)


def _filled(value: np.ndarray, example: np.ndarray) -> np.ndarray:
    if value.shape == example.shape:
        return np.ascontiguousarray(value, example.dtype)
    whole = example.copy()
    whole[tuple(map(slice, value.shape))] = value
    return whole
