"""Networks answer a mirrored picture a little differently. These make the result symmetric."""

import cv2
import numpy as np

from models.common.boxes import Floats
from models.common.images import Image

STEP = 16
GRID = 2**13


def leans_left(image: Image) -> bool:
    """Whether the left half is the brighter. Of a picture and its mirror image, one is."""
    half = image.shape[1] // 2
    left, right = (side[::STEP, :half:STEP].sum() for side in (image, image[:, ::-1]))
    return bool(left > right)


def mirror_image(image: Image) -> Image:
    return np.asarray(cv2.flip(image, 1), np.uint8)


def on_grid(boxes: Floats) -> Floats:
    """Rounded to binary fractions, which are mirrored with no rounding error."""
    return np.asarray(np.round(boxes * GRID) / GRID, np.float32)


def mirror_boxes(boxes: Floats) -> Floats:
    mirrored = boxes.copy()
    mirrored[:, 0::2] = 1 - boxes[:, 2::-2]
    return mirrored
