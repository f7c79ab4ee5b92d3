"""Steadying one person's gaze without dragging it."""

import numpy as np

from models.boxes import Floats

# The share of a heatmap's mass that moves: noise up to the first, a shift of gaze from the second.
HEATMAP_CHANGE = (0.2, 0.5)
IN_FRAME_CHANGE = (0.2, 0.55)


class Smoother:
    """A moving average that lets go of the past as soon as the present differs from it.

    It averages heatmaps, not points, so that a shift never passes through the places between.
    """

    def __init__(self, time_constant_s: float) -> None:
        self.time_constant_s = time_constant_s
        self.time_s = -np.inf
        self._heatmap: Floats | None = None
        self._in_frame = 0.0

    def update(self, heatmap: Floats, in_frame: float, time_s: float) -> tuple[Floats, float]:
        if self._heatmap is not None and self.time_constant_s > 0:
            memory = float(np.exp(-max(time_s - self.time_s, 0) / self.time_constant_s))
            moved = float(np.abs(heatmap - self._heatmap).sum()) / 2
            heatmap = heatmap + (self._heatmap - heatmap) * _kept(memory, moved, HEATMAP_CHANGE)
            step = self._in_frame - in_frame
            in_frame += step * _kept(memory, abs(step), IN_FRAME_CHANGE)
        self._heatmap, self._in_frame, self.time_s = heatmap, in_frame, time_s
        return heatmap, in_frame


def _kept(memory: float, change: float, limits: tuple[float, float]) -> float:
    return memory * float(np.interp(change, limits, (1, 0)))
