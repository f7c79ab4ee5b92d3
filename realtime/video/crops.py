"""Smaller pictures from a frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.common.images import Image, resize, warp


def within(image: Image, pixels: float) -> Image:
    """Scaled down to that area, if it is larger."""
    height, width = image.shape[:2]
    if (scale := (pixels / (width * height)) ** 0.5) >= 1:
        return image
    return resize(image, max(int(width * scale), 1), max(int(height * scale), 1))


def square_crop(
    image: Image, centre: NDArray[np.floating], side: float, size: int, turn_deg: float = 0
) -> Image:
    """The square of `side` pixels around `centre`, scaled to `size` and turned anticlockwise."""
    linear = cv2.getRotationMatrix2D((0, 0), turn_deg, size / side)[:, :2]
    return warp(image, np.column_stack([linear, size / 2 - linear @ centre]), size, size)
