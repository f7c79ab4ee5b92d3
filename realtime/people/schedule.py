"""When the gaze network runs in a video, which way round, and when it sees the scene afresh."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.common.images import Image
from models.inference.mirror import leans_left

# Runs this close together see the frame as it is and mirrored by turns, and each result is averaged
# with the last. So both ways count, at the cost of one.
PAIR_S = 0.11
# In intervals of the detector: the least time between runs, and the age of a way's scene features.
REST, SCENE_AGE = 1 / 3, 2


class GazeStep(NamedTuple):
    runs: bool  # if not, everyone keeps their last heatmap
    mirrored: bool  # whether the networks see the frame's mirror image
    renews_scene: bool  # whether the cached scene features are too old for it


class GazeSchedule:
    """The network rests on the detector's frames, so that no frame bears both costs.

    `interval_s` is the detector's; with 0, nothing rests. `pairs` allows mirroring by turns.
    """

    def __init__(self, interval_s: float, pairs: bool) -> None:
        self._interval_s, self._pairs = interval_s, pairs
        self._ids: list[int] = []
        self._run_s = self._frame_s = -np.inf
        self._is_odd = self._mirrored = False
        self._scene_s: dict[bool, float] = {}  # by `mirrored`

    def step(self, image: Image, ids: Sequence[int], time_s: float, detected: bool) -> GazeStep:
        elapsed_s, period_s, self._frame_s = time_s - self._run_s, time_s - self._frame_s, time_s
        can_wait = period_s > 0 and elapsed_s + period_s <= min(self._interval_s, PAIR_S)
        if list(ids) != self._ids:  # as at a cut
            self._ids, self._scene_s = list(ids), {}
        elif can_wait and (detected or elapsed_s < REST * self._interval_s):
            return GazeStep(False, self._mirrored, False)
        self._run_s = time_s
        self._is_odd = self._pairs and 0 <= elapsed_s <= PAIR_S and not self._is_odd
        self._mirrored = mirrored = leans_left(image) != self._is_odd
        age_s = time_s - self._scene_s.get(mirrored, -np.inf)
        if renews_scene := not 0 < age_s < SCENE_AGE * self._interval_s:
            self._scene_s[mirrored] = time_s
        return GazeStep(True, mirrored, renews_scene)
