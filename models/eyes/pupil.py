"""Where the picture itself puts an iris. The landmarker's own places lag behind a far glance."""

import cv2
import numpy as np

from models.common.images import Image, warp
from models.eyes.face import Face

SPAN_PX, SIDE_PX = 100, 41  # a patch's interocular distance, and its side
REACH_PX, BLUR_PX = 7, 1.5
BRIGHT = 70  # the percentile from which a pixel counts for nothing

_ACROSS = np.arange(SIDE_PX) - SIDE_PX // 2
_WINDOW = np.exp(-(_ACROSS**2 + _ACROSS[:, None] ** 2) / (2 * REACH_PX**2))


def dark_shift(image: Image, face: Face) -> float:
    """How far right of the landmarker's irises their dark patches lie, in interocular distances.

    Only sideways: up and down, lashes and the lid's shadow would decide it.
    """
    scale, shifts = SPAN_PX / face.interocular_px, []
    for iris in face.part("iris")[:, :2]:
        matrix = np.column_stack([scale * np.eye(2), SIDE_PX / 2 - scale * iris])
        patch = cv2.cvtColor(warp(image, matrix, SIDE_PX, SIDE_PX), cv2.COLOR_BGR2GRAY)
        grey = np.asarray(cv2.GaussianBlur(patch.astype(np.float32), (0, 0), BLUR_PX), float)
        dark = np.maximum(np.percentile(grey[_WINDOW > 0.1], BRIGHT) - grey, 0)
        shifts.append(np.average(_ACROSS, weights=(dark**2 * _WINDOW).sum(0) + 1e-9))
    return float(np.mean(shifts) / SPAN_PX)
