"""The screen as a rectangle in the tracker's frame."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from calibration.geometry.lengths import CORNERS, Length, rectangle, worst_length
from calibration.geometry.rigid import Array, fit_rigid, least_height_mm, vector
from models.common.errors import GazelineError
from models.eyes.geometry import Plane

LEAST_SIDE_MM = 30.0


class Screen(Plane):
    residual_mm: float  # RMS distance of the touches from the rectangle's corners
    true_size_mm: tuple[float, float] | None = None  # by a ruler; earlier releases did not ask

    @property
    def size_mm(self) -> tuple[float, float]:
        return float(np.linalg.norm(self.across_mm)), float(np.linalg.norm(self.down_mm))

    @property
    def corners_mm(self) -> Array:
        return self.point(list(CORNERS.values()))

    @property
    def strain(self) -> float | None:
        """How far the touches were from the true rectangle, as a share of its half diagonal."""
        if not self.true_size_mm:
            return None
        misfit_mm = math.hypot(math.dist(self.size_mm, self.true_size_mm) / 2, self.residual_mm)
        return misfit_mm / (math.hypot(*self.true_size_mm) / 2)

    @property
    def mismatch(self) -> Length | None:
        """Its worst line, if that is too far from the true size."""
        worst = worst_length(self.corners_mm, self.true_size_mm) if self.true_size_mm else None
        return worst if worst and worst.excess > 1 else None

    def point(self, fractions: ArrayLike) -> Array:
        """For one pair of fractions, or for rows of them."""
        return self.top_left_mm + np.asarray(fractions) @ np.array([self.across_mm, self.down_mm])

    def of_size(self, true_size_mm: Sequence[float]) -> Self:
        width, height = true_size_mm
        return self.model_copy(update={"true_size_mm": (float(width), float(height))})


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
