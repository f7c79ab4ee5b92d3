"""Running a gaze model: a picture and head boxes in, a heatmap per head out.

The graph takes `scene` [1, side, side, 3] and `crops` [n, side, side, 3] as BGR bytes, `heads`
[n, 4] in fractions, and `aspect` [1], width over height. It gives `heatmap` [n, rows, columns],
`in_frame` [n], and the two pathways' maps, `mask` [n, channels, ...] and `saliency` [1, ...].
"""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from models.boxes import Floats
from models.catalogue import Device, find_model
from models.images import Image, resize
from models.inference.crops import head_crops
from models.inference.heatmaps import likely_points
from models.inference.session import Session

HEADS_PER_RUN = 32


class Estimates(NamedTuple):
    heatmaps: Floats  # [n, rows, columns], each summing to 1
    in_frame: Floats  # [n]
    points: Floats  # [n, 2]


class Estimator(Protocol):
    def __call__(self, image: Image, heads: Floats) -> Estimates: ...


class GazeModel:
    def __init__(self, model: str | Path = "builtin", device: Device = "auto", threads: int = 0):
        self.session = Session(find_model("gaze", model), "gaze", device, threads)

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        heatmaps, in_frame = self.heatmaps(image, heads)
        return Estimates(heatmaps, in_frame, likely_points(heatmaps))

    def heatmaps(self, image: Image, heads: Floats) -> tuple[Floats, Floats]:
        """Each head's heatmap, and the probability that its target is in the picture."""
        heatmaps, in_frame = self._run(["heatmap", "in_frame"], image, heads)
        return heatmaps, in_frame

    def pathways(self, image: Image, heads: Floats) -> tuple[Floats, Floats]:
        """Each head's gaze mask, [n, channels, rows, columns], and the scene's saliency."""
        masks, saliency = self._run(["mask", "saliency"], image, heads)
        return masks, saliency[0]

    def _run(self, outputs: list[str], image: Image, heads: Floats) -> list[Floats]:
        scene_side, crop_side = self.session.info["scene_side"], self.session.info["crop_side"]
        shared: dict[str, np.ndarray] = {
            "scene": resize(image, scene_side, scene_side)[None],
            "aspect": np.array([image.shape[1] / image.shape[0]], np.float32),
        }
        results = [
            self.session.run(
                outputs, shared | {"heads": chunk, "crops": head_crops(image, chunk, crop_side)}
            )
            for chunk in np.split(heads, range(HEADS_PER_RUN, len(heads), HEADS_PER_RUN))
        ]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]
