"""Making a model's engines in the fastest mode whose answers agree with the CPU's."""

import hashlib
import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from models.activity import busy
from models.common.errors import GazelineError
from models.inference.contracts import Inputs, ParityCheck, Results
from models.inference.gpu import driver
from models.inference.gpu.cache import Slot, Verdict
from models.inference.gpu.engines import BoundEngine, Engine, FreeEngine, Layout
from models.inference.gpu.graphs import for_gpu, sizes_of
from models.inference.gpu.modes import MODES, Mode, provider_options
from models.inference.runtime import open_runtime

log = logging.getLogger(__name__)

TOLERANCE = 0.05  # of `ParityCheck.difference`


class Builder:
    def __init__(
        self,
        name: str,
        graph: bytes,
        threads: int,
        parity_check: ParityCheck,
        on_cpu: Callable[[Sequence[str], Inputs], Results],
    ) -> None:
        self._name, self._threads, self._parity_check, self._on_cpu = (
            name,
            threads,
            parity_check,
            on_cpu,
        )
        self._graph = for_gpu(graph, parity_check.trials[0][0], parity_check.outputs)
        self._sha256 = hashlib.sha256(self._graph).hexdigest()

    def fastest(self, device: str) -> tuple[Mode, list[Engine]]:
        """Tries each mode that `device` allows, warns of each failure, and raises on the last."""
        *faster, last = [mode for mode in MODES if device in ("auto", mode.device)]
        for mode in faster:
            try:
                return mode, self._engines(mode)
            except Exception as error:  # the runtime's errors share no narrower base
                log.warning("Not running %s on %s: %s.", self._name, mode, brief(error))
        return last, self._engines(last)

    def _engines(self, mode: Mode) -> list[Engine]:
        setup, engines = driver.load_libraries(mode.device), []
        for number, trial in enumerate(self._parity_check.trials, 1):
            shapes = self._parity_check.ranges or sizes_of(trial[0])
            slot = Slot(setup, [self._sha256, mode, shapes])
            verb = "Loading" if slot.verdict() else "Building and checking"
            step = f"{verb} engine {number} of {len(self._parity_check.trials)}"
            with busy(f"{step} for {self._name} on {mode}"), slot.lock:
                engines.append(self._engine(mode, slot, trial))
        return engines

    def _engine(self, mode: Mode, slot: Slot, trial: list[Inputs]) -> Engine:
        if known := slot.verdict():
            _require_agreement(known)
            try:
                engine = self._open(mode, slot, trial[0], known.replay, known.layout)
                engine(trial[0])  # the first run captures the CUDA graph
                if slot.verdict():  # else the runtime has built it afresh
                    return engine
            except Exception as error:
                log.info("The stored engine does not load: %s.", brief(error))
        slot.clear()  # of whatever an interrupted build left
        try:
            engine, verdict = self._build(mode, slot, trial)
        except Exception:
            slot.clear(timings_too=True)  # either may be the cause
            raise
        slot.record(verdict)
        _require_agreement(verdict)
        return engine

    def _build(self, mode: Mode, slot: Slot, trial: list[Inputs]) -> tuple[Engine, Verdict]:
        outputs = self._parity_check.outputs
        expected = [self._on_cpu(outputs, inputs) for inputs in trial]
        layout: Layout = {
            name: (value.shape, value.dtype.name)
            for name, value in zip(outputs, expected[0], strict=True)
        }

        def attempt(replay: bool) -> tuple[Engine, Verdict]:
            engine = self._open(mode, slot, trial[0], replay, layout)
            # A CUDA graph that replays its first answer fails on the second picture.
            pairs = zip(trial, expected, strict=True)
            worst = max(self._difference(inputs, known, engine(inputs)) for inputs, known in pairs)
            return engine, Verdict(worst, replay, layout)

        if not self._parity_check.ranges:
            try:
                engine, verdict = attempt(replay=True)
                if verdict.difference <= TOLERANCE:
                    return engine, verdict
            except Exception as error:  # as when an operator must run on the CPU
                log.info("%s runs without a CUDA graph: %s.", self._name, brief(error))
        return attempt(replay=False)

    def _open(
        self, mode: Mode, slot: Slot, example: Inputs, replay: bool, layout: Layout
    ) -> Engine:
        ranges = self._parity_check.ranges
        options = provider_options(mode, slot, ranges, replay)
        if ranges:
            return FreeEngine(open_runtime(self._graph, self._threads, options), list(layout))
        runtime = open_runtime(self._graph, self._threads, options, sizes_of(example))
        return BoundEngine(runtime, example, layout)

    def _difference(self, inputs: Inputs, expected: Results, found: Results) -> float:
        if not all(np.isfinite(result).all() for result in found):
            return math.inf
        return self._parity_check.difference(inputs, expected, found)


def brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".")


def _require_agreement(verdict: Verdict) -> None:
    if not verdict.difference <= TOLERANCE:
        raise GazelineError(
            f"its result differs from the CPU's by {verdict.difference:.2g}, "
            f"where {TOLERANCE} is allowed"
        )
