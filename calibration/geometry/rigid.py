"""Rigid transforms, and fitting one to pairs of points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from models.common.stored import Vector

Array = NDArray[np.float64]


class RigidTransform(NamedTuple):
    """A rotation, then a translation."""

    rotation: Rotation
    translation_mm: Array

    def apply(self, points: ArrayLike) -> Array:
        return self.rotation.apply(points) + self.translation_mm

    def inverse(self) -> "RigidTransform":
        back = self.rotation.inv()
        return RigidTransform(back, -back.apply(self.translation_mm))


def fit_rigid(start: Array, end: Array) -> tuple[RigidTransform, float]:
    """Kabsch's fit of `start` to `end`, never a mirror image, and its RMS residual."""
    start_centre, end_centre = start.mean(0), end.mean(0)
    rotation = Rotation.align_vectors(end - end_centre, start - start_centre)[0]
    transform = RigidTransform(rotation, end_centre - rotation.apply(start_centre))
    return transform, rms(transform.apply(start) - end)


def rms(vectors: ArrayLike) -> float:
    """The root mean square of the lengths of the rows, or of plain numbers."""
    values = np.asarray(vectors, float)
    return float(np.sqrt(np.square(values).sum() / len(values)))


def unit(direction: Array) -> Array:
    return direction / np.linalg.norm(direction)


def least_height_mm(triangle: Array) -> float:
    """A triangle's least height. Near zero, its corners cannot show a spin about their line."""
    sides = triangle - np.roll(triangle, 1, axis=0)
    longest = max(np.linalg.norm(sides, axis=1).max(), 1e-9)
    return float(np.linalg.norm(np.cross(sides[0], sides[1])) / longest)


def vector(values: ArrayLike) -> Vector:
    x, y, z = np.ravel(values).tolist()
    return x, y, z
