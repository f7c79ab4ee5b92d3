"""The screen as a rectangle in the tracker's frame."""

from collections.abc import Sequence

import numpy as np

from calibration.geometry.rigid import Array, fit_rigid, least_height_mm, vector
from models.common.errors import GazelineError
from models.eyes.geometry import Plane

CORNERS = {"top left": (0, 0), "top right": (1, 0), "bottom right": (1, 1), "bottom left": (0, 1)}
LEAST_SIDE_MM = 30.0


class Screen(Plane):
    residual_mm: float  # RMS distance of the touches from the rectangle's corners

    @property
    def size_mm(self) -> tuple[float, float]:
        return float(np.linalg.norm(self.across_mm)), float(np.linalg.norm(self.down_mm))

    def point(self, fractions: Sequence[float]) -> Array:
        return self.top_left_mm + np.asarray(fractions) @ np.array([self.across_mm, self.down_mm])


def rectangle(width: float, height: float) -> Array:
    """In the order of CORNERS."""
    return np.array([[0, 0, 0], [width, 0, 0], [width, height, 0], [0, height, 0]], float)


def fit_screen(touches_mm: Array) -> Screen:
    if least_height_mm(touches_mm[:3]) < LEAST_SIDE_MM:
        raise GazelineError("Those points are not the corners of a screen.")
    top, right, bottom, left = np.linalg.norm(touches_mm - np.roll(touches_mm, -1, axis=0), axis=1)
    flat = rectangle((top + bottom) / 2, (left + right) / 2)
    transform, residual_mm = fit_rigid(flat, touches_mm)
    corners = transform.apply(flat)
    return Screen(
        top_left_mm=vector(corners[0]),
        across_mm=vector(corners[1] - corners[0]),
        down_mm=vector(corners[3] - corners[0]),
        residual_mm=residual_mm,
    )
