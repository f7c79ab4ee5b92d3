"""Lines of sight in the camera's axes: x to the picture's right, y down, z towards the subject."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat, PositiveInt

from models.common.stored import Stored, Vector
from models.eyes.face import Array


def yaw_pitch_deg(direction: Array) -> tuple[float, float]:
    """Zero straight back along the camera's axis; positive to the picture's right, and up."""
    lateral, up, toward = direction[0], -direction[1], -direction[2]
    yaw, pitch = math.atan2(lateral, toward), math.atan2(up, math.hypot(lateral, toward))
    return math.degrees(yaw), math.degrees(pitch)


def direction_of(angles_deg: ArrayLike) -> Array:
    """The unit vector for a yaw and a pitch, or for rows of them."""
    yaw, pitch = np.radians(angles_deg).T
    level = np.cos(pitch)
    return np.array([np.sin(yaw) * level, -np.sin(pitch), -np.cos(yaw) * level]).T


def angular_error_deg(first_deg: ArrayLike, second_deg: ArrayLike) -> Array:
    """The angle between two lines of sight, or between rows of them."""
    cosines = (direction_of(first_deg) * direction_of(second_deg)).sum(-1)
    return np.asarray(np.degrees(np.arccos(np.minimum(cosines, 1))))


class Intrinsics(Stored):
    """A measured camera."""

    size: tuple[PositiveInt, PositiveInt]
    focal_px: tuple[PositiveFloat, PositiveFloat]
    centre_px: tuple[float, float]
    distortion: tuple[float, float, float, float, float]  # OpenCV's k1, k2, p1, p2, k3

    @property
    def matrix(self) -> Array:
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def ray(self, place: Array) -> Array:
        """What is seen at a `Face.place`, at a z of 1."""
        pixel = (place * self.size[0] + np.divide(self.size, 2)).reshape(1, 1, 2)
        return np.append(cv2.undistortPoints(pixel, self.matrix, np.array(self.distortion)), 1)

    def axes_along(self, place: Array) -> Array:
        """As rows: those of a camera that is turned to look straight at that place."""
        ray = self.ray(place)
        axes = np.array([across := np.cross([0, 1, 0], ray), np.cross(ray, across), ray])
        return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


class Plane(Stored):
    top_left_mm: Vector
    across_mm: Vector  # to the top right corner
    down_mm: Vector  # to the bottom left corner

    def hit(self, eye_mm: Array, direction: Array) -> tuple[float, float] | None:
        """Where a line of sight meets its plane, in fractions. None if it leads away."""
        sides = np.column_stack([self.across_mm, self.down_mm, -direction])
        x, y, reach_mm = np.linalg.lstsq(sides, eye_mm - self.top_left_mm)[0].tolist()
        return (x, y) if reach_mm > 0 else None
