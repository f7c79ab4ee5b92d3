"""How unlike each frame's eyes look to those of the same fixation's other frames."""

import cv2
import numpy as np

from calibration.geometry.rigid import Array
from models.common.images import Image, warp

INTEROCULAR_PX = 48  # the scale of the patches
PATCH, SLACK = (28, 16), 6  # width and height; and how far a patch is searched for on each side
REFERENCES, WITHIN_S = 8, 0.6  # each frame is compared with so many others, of about that time


def eye_patches(grey: Image, eyes_px: Array) -> list[Image]:
    """Upright and to scale, with slack around them. `eyes_px` has the picture's left first."""
    x, y = INTEROCULAR_PX * (across := eyes_px[1] - eyes_px[0]) / max(across @ across, 1)
    linear, size = np.array([[x, y], [-y, x]]), np.add(PATCH, 2 * SLACK)
    matrices = (np.column_stack([linear, size / 2 - linear @ eye]) for eye in eyes_px)
    return [warp(grey, matrix, *size.tolist()) for matrix in matrices]


def dissimilarities(patches: list[list[Image]], times_s: Array) -> Array:
    """For each frame, one less the median normalised cross-correlation with its references."""
    found = np.zeros(len(patches))
    for index, own in enumerate(patches):
        others = np.flatnonzero(np.abs(times_s - times_s[index]) <= WITHIN_S)
        others = others[others != index]
        others = others[:: max(len(others) // REFERENCES, 1)]
        matches = [np.mean([*map(_match, own, patches[other])]) for other in others]
        found[index] = 1 - np.median(matches) if matches else 0
    return found


def _match(patch: Image, reference: Image) -> float:
    template = reference[SLACK:-SLACK, SLACK:-SLACK]
    return float(cv2.matchTemplate(patch, template, cv2.TM_CCOEFF_NORMED).max())
