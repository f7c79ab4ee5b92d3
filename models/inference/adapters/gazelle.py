"""Gaze-LLE, as the gazelle-dinov3 project exports it.

The graph takes `image_bgr` [1, 3, height, width] from 0 to 255, and `bboxes_x1y1x2y2` [1, n, 4] in
fractions. It gives `heatmap` [n, rows, columns] after a sigmoid, and in some files `inout` [n].
"""

import cv2
import numpy as np

from models.common.boxes import Floats, centres
from models.common.images import Image
from models.inference.contracts import Inputs
from models.inference.session import Session

IMAGE, BOXES = "image_bgr", "bboxes_x1y1x2y2"
USUAL_SIDE = 640
PATCH, DINOV2_PATCH, DINOV2_SIDE = 16, 14, 448


class Gazelle:
    def __init__(self, session: Session) -> None:
        self.outputs = ["heatmap", "inout"] if "inout" in session.outputs else ["heatmap"]
        self._size = size_of(session.shapes[IMAGE])
        self._fixed_heads = session.shapes[BOXES][1]
        self.most_heads = self._fixed_heads or 8
        patch = DINOV2_PATCH if self._size == (DINOV2_SIDE, DINOV2_SIDE) else PATCH
        self._grid = np.array(self._size, np.float32) // patch

    @staticmethod
    def suits(session: Session) -> bool:
        ranks = {name: len(shape) for name, shape in session.shapes.items()}
        return ranks == {IMAGE: 4, BOXES: 3} and "heatmap" in session.outputs

    def scene(self, image: Image) -> Inputs:
        return {IMAGE: planes(image, self._size, cv2.INTER_LINEAR)}

    def people(self, image: Image, heads: Floats) -> Inputs:
        boxes = at_least_one_cell(heads, self._grid)
        return {BOXES: np.resize(boxes, (1, self._fixed_heads or len(heads), 4))}


def size_of(shape: list[int | None]) -> tuple[int, int]:
    """The width and height that an input of planes takes."""
    return shape[3] or USUAL_SIDE, shape[2] or USUAL_SIDE


def planes(image: Image, size: tuple[int, int], interpolation: int) -> Image:
    """[1, 3, height, width], stretched with no smoothing, as these models' author does."""
    stretched = cv2.resize(image, size, interpolation=interpolation)
    return np.stack(cv2.split(stretched), dtype=np.uint8)[None]


def at_least_one_cell(heads: Floats, grid: Floats) -> Floats:
    """The graph marks a head on its grid of patches, where a small box rounds to nothing."""
    empty = np.round(heads[:, :2] * grid) >= np.round(heads[:, 2:] * grid)
    cell = np.floor(centres(heads) * grid).clip(0, grid - 1)
    widened = np.hstack([cell / grid, (cell + 1) / grid])
    return np.where(np.tile(empty, 2), widened, heads).astype(np.float32)
