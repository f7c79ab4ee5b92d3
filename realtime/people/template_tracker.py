"""Following known heads for the few frames between two runs of the detector."""

import cv2
import numpy as np

from models.common.boxes import Floats, areas
from models.common.images import Image
from models.inference.crops import WIDE, head_crops
from models.inference.detector import Heads

WINDOW, REACH = 56, 12  # in pixels of the crop: the head is the middle 32
LEAST_CORRELATION = 0.8


class TemplateTracker:
    """Finds `heads` again by matching their crops of `image`, at 2% of the detector's cost."""

    def __init__(self, image: Image, heads: Heads) -> None:
        self._shape, self._heads = image.shape, heads
        self._templates = [crop[REACH:-REACH, REACH:-REACH] for crop in _crops(image, heads.boxes)]

    def follow(self, image: Image) -> Heads | None:
        """None if any head has turned, jumped or gone, as at a cut: the detector must run."""
        if image.shape != self._shape:
            return None
        boxes, size = self._heads.boxes.copy(), np.array(image.shape[1::-1], np.float32)
        for box, crop, template in zip(boxes, _crops(image, boxes), self._templates, strict=True):
            _, correlation, _, place = cv2.minMaxLoc(
                cv2.matchTemplate(crop, template, cv2.TM_CCOEFF_NORMED)
            )
            offset = np.array(place) - REACH
            if not correlation >= LEAST_CORRELATION or np.abs(offset).max() == REACH:
                return None
            crop_px = WIDE.extent * np.sqrt(areas(box) * size.prod())
            box += np.tile(offset * crop_px / WINDOW / size, 2)
        if (areas(boxes.clip(0, 1)) < 0.5 * areas(boxes)).any():
            return None
        self._heads = Heads(boxes, self._heads.scores)
        return self._heads


def _crops(image: Image, boxes: Floats) -> list[Image]:
    return list(head_crops(image, boxes, WINDOW)) if len(boxes) else []
