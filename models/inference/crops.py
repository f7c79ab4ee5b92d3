"""Cutting out the heads that the networks see. Training and inference share this geometry."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats, areas, centres
from models.common.images import Image, warp


class Framing(NamedTuple):
    """A square around a head, in head sizes."""

    extent: float
    drop: float  # of its centre below the head's


WIDE = Framing(1.8, 0.1)  # with the neck and shoulders, which tell where a head faces
TIGHT = Framing(1.05, 0.06)  # which leaves more pixels for the eyes


def crop_matrix(head_px: Floats, side: int, framing: Framing = WIDE) -> NDArray[np.float64]:
    """The affine map from a picture to the square crop around one head, given in pixels."""
    size = max(float(np.sqrt(areas(head_px))), 1)
    scale = side / (framing.extent * size)
    middle = centres(head_px) + np.array([0, framing.drop * size])
    return np.column_stack([scale * np.eye(2), side / 2 - scale * middle])


def head_crops(image: Image, heads: Floats, side: int, framing: Framing = WIDE) -> Image:
    """[n, side, side, 3] crops around `heads`, given in fractions of the picture."""
    pixels = heads * np.tile(image.shape[1::-1], 2).astype(np.float32)
    return np.stack([warp(image, crop_matrix(head, side, framing), side, side) for head in pixels])
