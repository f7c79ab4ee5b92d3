"""The virtual subject's head, drawn well enough for a face landmarker to read its eyes.

Shapes are in the head's axes of `room`, in millimetres.
"""

from collections.abc import Callable

import cv2
import numpy as np

from calibration.simulator import room
from calibration.simulator.space import Matrix
from models.common.images import Image

FINE = 16  # OpenCV draws to a sixteenth of a pixel with shift=4
EYEBALL_MM, IRIS_MM, HALF_SPAN_MM = 12.0, 5.9, 31.0
ROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
CIRCLE = np.column_stack([np.cos(ROUND), np.sin(ROUND), 0 * ROUND])
SPHERE = np.vstack(
    [CIRCLE * np.cos(rise) + [0, 0, np.sin(rise)] for rise in np.linspace(-1.45, 1.45, 13)]
)[:, [0, 2, 1]]
ALONG = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 15))
ARCH = (1 - ALONG**2) ** 0.7


class Portrait:
    """Each `seed` is another person. All have their eyeballs in the same place."""

    def __init__(self, seed: int = 0) -> None:
        chance = np.random.default_rng(seed)
        self._skin = np.array([150.0, 180, 225]) * (chance.uniform(0.55, 1.05) if seed else 1)
        self._hair, self._iris = np.outer(chance.uniform(0.5, 1.5, 2), [30, 42, 62])
        self._width, self._length, self._opening, self._brow = chance.uniform(0.92, 1.08, 4)

    def draw(
        self, image: Image, project: Callable[[Matrix], Matrix], target: Matrix, is_blinking: bool
    ) -> None:
        """`project` gives the pixels of points in the head's axes, which `target` is in too."""
        skin, long = self._skin, np.array([self._width, self._length, 1])
        bounds = project(SPHERE * [125, 175, 150] + [0, -20, -10])
        low, high = bounds.min(0).clip(0).astype(int), bounds.max(0).clip(0).astype(int)
        view = image[low[1] : high[1], low[0] : high[0]]
        if not view.size:
            return

        def fill(points: Matrix, colour: Matrix | float, on: Image = view) -> None:
            outline = np.rint(FINE * (project(points) - low)).astype(np.int32)
            shape = cv2.convexHull(outline) if len(points) >= len(SPHERE) else outline
            cv2.fillPoly(on, [shape], (colour * np.ones(3)).tolist(), cv2.LINE_AA, 4)

        fill(SPHERE * [48, 75, 48] + [0, -110, 5], 0.72 * skin)
        fill(SPHERE * [86, 92, 100] * long + [0, 32, -2], self._hair)
        for side in (-1, 1):
            fill(SPHERE * [9, 28, 16] + [side * 76 * self._width, -12, -15], 0.82 * skin)
        for size, shade in ((1.0, 0.86), (0.93, 0.93), (0.8, 1.0)):
            fill((SPHERE * [72, 97, 62] * size + [0, -18, -110 + 62 * size]) * long, shade * skin)
        for side in (-1, 1):
            fill(_on_face(CIRCLE * [20, 12, 0] + [side * 30, 2, 0]), 0.84 * skin)
        nose = np.array([[0, 6, -110], [0, -36, -128], [-17, -42, -110], [17, -42, -110]]) * long
        fill(nose[[0, 2, 1, 3]], 0.8 * skin)
        fill(nose[[2, 1, 3]], 0.66 * skin)
        fill(SPHERE * [4, 20, 4] + np.array([0, -16, -118]) * long, 1.05 * skin)
        fill(SPHERE * [10, 8, 8] + np.array([0, -34, -121]) * long, 1.03 * skin)
        soft = int(np.ptp(bounds[:, 0]) / 100) * 2 + 1
        view[:] = cv2.blur(view, (soft, soft))
        for side in (-1, 1):
            fill(CIRCLE * [4.5, 2, 0] + np.array([side * 9, -43, -116]) * long, 0.3 * skin)
            brow = _lens(side * 33, 18 * self._brow, 21, 7, 2.5)
            fill(_on_face(brow) - [0, 0, 3], self._hair)
        for rise, fall, colour in ((6.5, -9, skin * [0.62, 0.55, 0.8]), (0.6, -1, 0.25 * skin)):
            fill(_on_face(_lens(0, -66, 25, rise, fall)) * long - [0, 0, 3], colour)

        eyes, opening = view.copy(), np.zeros(view.shape[:2], np.uint8)
        for side in (-1, 1):
            centre = room.EYE + np.array([side * HALF_SPAN_MM, 0, 0])
            sight = (target - centre) / np.linalg.norm(target - centre)
            upper = 5.2 * self._opening + 7 * sight[1]  # a lid follows the eye
            lower = -4.6 * self._opening + 2.5 * sight[1]
            if is_blinking:
                fill(_lids(centre, 15.5, upper + 4.5, lower), 0.86 * skin)
                fill(_lids(centre, 15, lower + 1, lower - 1), 0.2 * skin)
                continue
            fill(_lids(centre, 15.5, upper + 4.5, upper + 3.5), 0.6 * skin)
            fill(_lids(centre, 15, upper + 1.5, lower - 0.5), 0.2 * skin)
            fill(_lids(centre, 14, upper, lower), 255, opening)
            fill(_lids(centre, 16, upper + 2, lower - 2), 215, eyes)
            across = np.cross(sight, [0, 1, 0])
            disc = (
                CIRCLE @ np.array([across, np.cross(across, sight), sight]) / np.linalg.norm(across)
            )
            for radius, ink in ((IRIS_MM, self._iris), (2.2, np.array(10.0))):
                fill(centre + EYEBALL_MM * sight + radius * disc, ink, eyes)
        x, y, width, height = cv2.boundingRect(opening)
        part = np.s_[y : y + height, x : x + width]
        share = opening[part][..., None] / np.float32(255)
        view[part] = view[part] * (1 - share) + eyes[part] * share


def _lens(x: float, y: float, half: float, top: float, bottom: float) -> Matrix:
    """A flat outline between two arches."""
    across = np.concatenate([ALONG, ALONG[::-1]])
    heights = np.concatenate([top * ARCH, bottom * ARCH])
    return np.column_stack([x + half * across, y + heights, 0 * across])


def _lids(centre: Matrix, half: float, top: float, bottom: float) -> Matrix:
    outline = _lens(0, 0, half, top, bottom)
    across = outline[:, 0] / half * np.sign(centre[0])  # the outer corner lies further back
    outline[:, 2] = -EYEBALL_MM + 9 * across**2 + 3 * across
    return centre + outline


def _on_face(flat: Matrix) -> Matrix:
    return flat + np.outer(flat[:, 0] ** 2 / 170 - 108, [0, 0, 1])
