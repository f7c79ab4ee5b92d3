"""Smoothing one person's gaze without delaying its shifts."""

import numpy as np

from models.common.boxes import Floats
from models.cues import directions

# The share of a heatmap's mass that moves: noise up to the first, a shift of gaze from the second.
HEATMAP_CHANGE = (0.2, 0.5)
IN_FRAME_CHANGE = (0.2, 0.55)
DIRECTION_CHANGE = (0.25, 0.6)  # between two unit vectors: about 15 and 35 degrees


class Smoother:
    """A moving average that lets go of the past as soon as the present differs from it.

    It averages heatmaps, not points, so that a shift never passes through the places between.
    """

    def __init__(self, time_constant_s: float) -> None:
        self.time_constant_s = time_constant_s
        self.time_s = -np.inf
        self._heatmap: Floats | None = None
        self._in_frame = 0.0
        self._raw: tuple[Floats, float] | None = None

    def update(
        self, heatmap: Floats, in_frame: float, time_s: float, pair_s: float = 0
    ) -> tuple[Floats, float]:
        """A result within `pair_s` of the last is first averaged with it, whatever they are."""
        last, self._raw = self._raw, (heatmap, in_frame)
        if last and self.time_constant_s and 0 < time_s - self.time_s <= pair_s:
            heatmap, in_frame = (heatmap + last[0]) / 2, (in_frame + last[1]) / 2
        if self._heatmap is not None:
            memory = _memory(time_s - self.time_s, self.time_constant_s)
            moved = float(np.abs(heatmap - self._heatmap).sum()) / 2
            heatmap = heatmap + (self._heatmap - heatmap) * _kept(memory, moved, HEATMAP_CHANGE)
            step = self._in_frame - in_frame
            in_frame += step * _kept(memory, abs(step), IN_FRAME_CHANGE)
        self._heatmap, self._in_frame, self.time_s = heatmap, in_frame, time_s
        return heatmap, in_frame


def steadied_cues(cues: Floats, before: Floats, elapsed_s: float, time_constant_s: float) -> Floats:
    turn = float(np.linalg.norm(np.subtract(*directions(np.stack([cues, before])))))
    kept = _kept(_memory(elapsed_s, time_constant_s), turn, DIRECTION_CHANGE)
    return cues + (before - cues) * kept


def _memory(elapsed_s: float, time_constant_s: float) -> float:
    return float(np.exp(-max(elapsed_s, 0) / time_constant_s)) if time_constant_s else 0.0


def _kept(memory: float, change: float, limits: tuple[float, float]) -> float:
    return memory * float(np.interp(change, limits, (1, 0)))
