"""Cutting out what the gaze pathway sees. Training and inference share this geometry."""

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, areas, centres
from models.images import Image, warp

CROP_HEAD_SIZES = 1.8  # wide enough for the neck and shoulders, which tell where a head faces
CROP_DROP = 0.1  # the crop's centre lies this many head sizes below the head's


def crop_matrix(head_px: Floats, side: int) -> NDArray[np.float64]:
    """The affine map from a picture to the square crop around one head, given in pixels."""
    size = max(float(np.sqrt(areas(head_px))), 1)
    scale = side / (CROP_HEAD_SIZES * size)
    middle = centres(head_px) + np.array([0, CROP_DROP * size])
    return np.column_stack([scale * np.eye(2), side / 2 - scale * middle])


def head_crops(image: Image, heads: Floats, side: int) -> Image:
    """[n, side, side, 3] crops around `heads`, given in fractions of the picture."""
    pixels = heads * np.tile(image.shape[1::-1], 2).astype(np.float32)
    return np.stack([warp(image, crop_matrix(head, side), side, side) for head in pixels])
